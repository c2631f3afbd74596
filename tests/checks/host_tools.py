"""Has a real agent program call our tools through the bridge."""

import json

from host_bench import TEAM_NOTE, Bench
from mock_model import Call, Json, Request

HOSTS = ("claude-code", "codex", "gemini")


def _call(host: str, tool: str, arguments: Json) -> Call:
    if host == "codex":
        return Call(tool, arguments, "mcp__agentmem")
    return Call(f"mcp_agentmem_{tool}" if host == "gemini" else f"mcp__agentmem__{tool}", arguments)


def _store(id_: str) -> Json:
    return {"type": "entity", "data": {"id": id_, "type": "service", "name": id_, "content": "It sorts parcels."}}


def check(bench: Bench, host: str) -> dict[str, bool]:
    sorter, remembered = f"sorter-{host}", f"The ocelot-{host} printer is on the third floor."
    # Each tool, with its arguments and something that only a successful result holds.
    steps: list[tuple[str, Json, str]] = [
        ("search", {"query": "release day"}, TEAM_NOTE),
        ("recall", {"type": "events", "filters": {"type": "decision"}}, TEAM_NOTE),
        ("context", {"query": "release day"}, TEAM_NOTE),
        ("session", {}, "Release day"),
        ("store", _store(sorter), "uid"),
        ("update", {"id": sorter, "data": {"tags": ["parcels"]}}, "It sorts parcels."),
        ("get", {"id": sorter}, "It sorts parcels."),
        ("set_state", {"scope": host, "content": "Oiling the belt"}, "updated_at"),
        ("get_state", {"scope": host}, "Oiling the belt"),
        ("remember", {"text": remembered}, "uid"),
    ]

    def script(request: Request) -> Call | str:
        done = len(request.results)
        return _call(host, *steps[done][:2]) if done < len(steps) else "Done."

    earlier = bench.sessions()
    requests, _ = bench.talk(host, f"{host}.calls", "Try the tools.", script)
    shown = [json.dumps(result) for result in requests[-1].results] + [""] * len(steps)
    results = {f"{tool} works": sign in text for (tool, _, sign), text in zip(steps, shown, strict=False)}
    new = [id_ for id_ in bench.sessions() if id_ not in earlier]
    results["a call lands in the hook's session"] = results["store works"] and new == [_session_of(bench, sorter)]
    if host == "claude-code":

        def store_again(request: Request) -> Call | str:
            return _call(host, "store", _store("continued")) if len(request.results) == len(steps) else "Done."

        bench.talk(host, f"{host}.continued", "Once more.", store_again, "-c")
        results["and so it does with -c"] = new == [_session_of(bench, "continued")]
    return results


def _session_of(bench: Bench, id_: str) -> str | None:
    entities = bench.ask("/recall", {"type": "entities"})
    return next((entity.get("session") for entity in entities if entity["id"] == id_), None)
