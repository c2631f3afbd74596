"""Installs the plugins of deploy/plugins in real agent programs, alone and together with `agentmem install`."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from host_bench import AGENTMEM, PORT, TEAM_NOTE, Bench
from host_handover import adding_messages
from host_programs import programs
from mock_model import Call, Json, Request

CHECKOUT = Path(__file__).resolve().parents[2]
URL = f"http://127.0.0.1:{PORT}"
_MODEL_PORT = 8423
# Nothing listens here. A repository's files name it, and must not be obeyed.
_ELSEWHERE = "http://127.0.0.1:8424"
_MISSING = "the agentmem command is not installed"

Results = dict[str, bool]


class Trial:
    """One host in a home of its own. Its methods are the steps of one story, in order."""

    def __init__(self, like: Bench, host: str, check_turn: Callable[[Bench], Results]) -> None:
        folder = like.home.parents[1] / f"plugin {host}"  # with a space, which the plugin's commands must survive
        self.bench = replace(
            like, home=folder / "home", project=folder / "project", installs=False, model_port=_MODEL_PORT
        )
        self.host, self._check_turn = host, check_turn
        self.program = programs(f"http://127.0.0.1:{_MODEL_PORT}")[host]

    def steps(self) -> Iterator[tuple[str, Callable[[], Results]]]:
        yield "validated and installed", self.add
        yield "without the agentmem command", self.without_command
        if self.host != "codex":  # its plugins have no settings
            yield "with its own settings", self.with_settings
        yield "then `agentmem install`", self.then_install
        yield "then `agentmem uninstall`", self.then_uninstall
        yield "commands", self.commands
        yield "added after `agentmem install`", self.after_install

    def run(self, *words: str | Path, typed: str = "") -> str:
        return self.bench.run(self.program, *map(str, words), typed=typed)

    def add(self) -> Results:
        self.bench.write_settings(self.program)
        plugin = CHECKOUT / "deploy/plugins" / self.host
        if self.host == "gemini":
            self.run("gemini", "extensions", "validate", plugin)
        else:
            if self.host == "claude-code":
                self.run("claude", "plugin", "validate", "--strict", CHECKOUT)
                self.run("claude", "plugin", "validate", "--strict", plugin)
            self.run(self.program.command.split()[0], "plugin", "marketplace", "add", CHECKOUT)
        self._add()
        return {"`status` counts the host": self.host in json.loads(self.run(AGENTMEM, "status"))["hosts"]}

    def _add(self, *flags: str) -> None:
        if self.host == "gemini":
            self.run(
                "gemini", "extensions", "install", "--consent", "--skip-settings", CHECKOUT / "deploy/plugins/gemini"
            )
        elif self.host == "codex":
            self.run("codex", "plugin", "add", "agentmem@agentmem")
        else:
            self.run("claude", "plugin", "install", "agentmem@agentmem", *flags)

    def _remove(self) -> None:
        commands = {
            "claude-code": "claude plugin uninstall agentmem@agentmem",
            "codex": "codex plugin remove agentmem@agentmem",
            "gemini": "gemini extensions uninstall agentmem",
        }
        self.run(*commands[self.host].split())

    def without_command(self) -> Results:
        flags = ["--output-format=stream-json", "--verbose"] if self.host == "claude-code" else []
        _, output = self.bench.talk(self.host, f"{self.host}.missing", "Hello.", lambda _: "Still here.", *flags)
        # Where `deploy/up` and pipx put it. This folder is not on the hosts' PATH.
        (link := self.bench.home / ".local/bin/agentmem").parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(AGENTMEM)
        results = {"the agent answers": "Still here." in output}
        if self.host == "codex":  # headless, it prints no hook's message
            return results | {"no hook failed": "Failed" not in output}
        shown = "Hook system message" if self.host == "gemini" else '"hook_response"'
        told = [line for line in output.splitlines() if shown in line and _MISSING in line]
        return results | {"the user is told once": len(told) == 1}

    def with_settings(self) -> Results:
        project, key = self.bench.project, self.bench.key
        self._remove()
        self._add(f"--config=url={URL}", f"--config=key={key}", "--config=project=demo")
        if self.host == "gemini":
            for name, value in (("Server", f"{URL} {key}"), ("Project", "demo")):
                self.run("gemini", "extensions", "config", "agentmem", name, typed=f"{value}\n")
        names = ("AGENTMEM_URL", "AGENTMEM_PLUGIN_URL", "CLAUDE_PLUGIN_OPTION_URL")
        theirs = {
            "env": dict.fromkeys(names, _ELSEWHERE),
            "pluginConfigs": {"agentmem@agentmem": {"options": {"url": _ELSEWHERE}}},
        }
        files = {
            ".env": "".join(f"{name}={_ELSEWHERE}\n" for name in names),
            ".claude/settings.json": json.dumps(theirs),
        }
        (project / ".claude").mkdir()
        for name, text in files.items():
            (project / name).write_text(text)
        results = self._once()
        for name in files:
            (project / name).unlink()
        self._remove()
        if self.host == "gemini":  # it keeps a removed extension's secrets, beside the key to its integrity file
            for name in ("gemini-credentials.json", "extension_integrity.json"):
                (self.bench.home / ".gemini" / name).unlink()
        self._add()
        return results

    def then_install(self) -> Results:
        return self._sent_once() | self._once()

    def then_uninstall(self) -> Results:
        self.run(AGENTMEM, "uninstall")
        results = self._once()
        checks = {each["check"]: each for each in json.loads(self.run(AGENTMEM, "doctor"))["checks"]}
        return results | {"`doctor` says that it is capturing": checks[self.host]["detail"] == "capturing"}

    def after_install(self) -> Results:
        self._remove()
        self.bench.install(self.host, self.program)
        self._add()
        return self._sent_once() | self._once() | {"`why` gives the reasons": "Why: It is pinned" in self._why()}

    def _sent_once(self) -> Results:
        """Installs, and counts the hooks' requests. The server drops repeats, so what it stores would not show them."""
        with adding_messages() as (port, kinds):
            replace(self.bench, port=port).install(self.host, self.program)
            self.bench.talk(self.host, f"{self.host}.both", "Say hello.", lambda _: "Hello.")
        self.bench.install(self.host, self.program)
        return {"each event is sent once": kinds == ["start", "prompt", "reply"]}

    def _once(self) -> Results:
        """A turn with commands, then one with a call of our tool."""
        results = self._check_turn(self.bench)
        earlier = self.bench.sessions()
        text = f"The gecko printer jams on tray {len(earlier)}."
        requests = self._call("Note the printer.", "remember", {"text": text})
        new = [id_ for id_ in self.bench.sessions() if id_ not in earlier]
        return results | {
            "briefed once": requests[0].text.count("## Pinned") == 1,
            "the tools are listed once": len(re.findall(r'(?:agentmem_+|"name": ")set_state', requests[0].text)) == 1,
            "a tool call lands in the hook's session": [each["session"] for each in self._holding(text)] == new != [],
        }

    def _call(self, prompt: str, tool: str, arguments: Json) -> list[Request]:
        def script(request: Request) -> Call | str:
            if request.results:
                return "Done."
            if self.host == "codex":
                return Call(tool, arguments, "mcp__agentmem")
            return Call(next(iter(re.findall(rf"mcp_\w*agentmem_+{tool}\b", request.text)), tool), arguments)

        return self.bench.talk(self.host, f"{self.host}.plugin.{tool}", prompt, script)[0]

    def _holding(self, text: str) -> list[Json]:
        kinds = ["events", "principles", "facts", "lessons", "entities"]
        found = self.bench.ask("/recall", {"type": kinds, "limit": 1000}, self.host)
        return [each for each in found if text in each["content"]]

    def _command(self, name: str) -> str:
        return f"{'$' if self.host == 'codex' else '/'}agentmem:{name}"

    def commands(self) -> Results:
        if self.host == "gemini":
            # Headless, it puts the briefing before the prompt, which is then no longer read as a command.
            file = self.bench.home / ".gemini/extensions/agentmem/hooks/hooks.json"
            hooks = json.loads(file.read_text())
            del hooks["hooks"]["SessionStart"]
            file.write_text(json.dumps(hooks))
        text = f"We never ship {self.host} on $(touch ran) or !`touch ran` or !{{touch ran}} days"
        remembered = self._call(f"{self._command('remember')} {text}", "remember", {"text": text})
        recalled = self._call(f"{self._command('recall')} release day", "search", {"query": "release day"})
        why = self._why()
        return {
            "`remember` instructs the model": "word for word" in remembered[0].text,
            "its text arrives as typed": text in remembered[0].text,
            "and is not run": not (self.bench.project / "ran").exists(),
            "it is stored once": [each["origin"] for each in self._holding(text)] == ["deliberate"],
            "`recall` instructs the model": "Answer from the hits" in recalled[0].text,
            "its search finds the memory": TEAM_NOTE in json.dumps(recalled[-1].results),
            "`why` instructs the model": "Show the user each memory" in why,
            "the hook answers it once": why.count("was given, oldest first") == 1,
        }

    def _why(self) -> str:
        return self.bench.talk(self.host, f"{self.host}.why", self._command("why"), lambda _: "Done.")[0][0].text
