"""The transcripts that hosts keep on disk, as observations."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from sidecar.client.home import Json
from sidecar.client.repository import Repo, repository
from sidecar.files import LineDecoder
from sidecar.hosts import calls, events
from sidecar.hosts.calls import as_object, first, listed, text_of

_TAIL_BYTES = 2**19
_LINE_BYTES = 2**26  # a line may hold pasted images
_WRITTEN_WITHIN = 0.5
_TASK_WRITTEN_WITHIN = 0.25  # shorter, to leave the server time to search


class Transcript:
    def __init__(self, path: str, host: str, session: str, cwd: str) -> None:
        self.path, self.host, self.session, self.cwd = path, host, session, cwd
        self.unread: list[int] = []  # the numbers of the lines that `events` could not read

    def events(self) -> Iterator[Json]:
        """The transcript's events, redacted and shortened in the same way as a hook's."""
        # If the repository has been deleted, its folder's path is still enough to make paths relative.
        repo = repository(self.cwd) or Repo(self.cwd, os.path.join(self.cwd, ".git"))
        self.unread = []
        for event in (_codex if self.host == "codex" else _claude_code)(_rows(_lines(self.path), self.unread)):
            prepared = events.prepare([event], repo, self.cwd, event.get("branch"))
            yield from filter(events.is_lasting, prepared)


def recognise(path: str) -> Transcript | None:
    for row in _rows(islice(_lines(path), 100), []):
        about = as_object(row.get("payload"), "")
        if row.get("type") == "session_meta" and first(about, "id") and first(about, "cwd"):
            parent = first(about, "parent_thread_id") if _is_subagent(about) else ""
            return Transcript(path, "codex", parent or about["id"], about["cwd"])
        if row.get("type") in ("user", "assistant") and first(row, "sessionId") and first(row, "cwd"):
            return Transcript(path, "claude-code", row["sessionId"], row["cwd"])
    return None


def last_turn(path: str) -> dict[str, str]:
    """The last `prompt` or `reply` in a Copilot or Antigravity transcript. Their hooks do not receive it."""
    turn: dict[str, str] = {}
    for row in _last_rows(path):
        data = as_object(row.get("data"), "")
        who, text = first(row, "source", "type"), first(data | row, "content")
        if who in ("USER_EXPLICIT", "user.message"):
            turn = {"prompt": text.split("<USER_REQUEST>")[-1].partition("</USER_REQUEST>")[0]}
        elif who in ("MODEL", "assistant.message"):
            is_final = row.get("type") in (None, who, "PLANNER_RESPONSE") and not data.get("toolRequests")
            turn = {"reply": text if is_final else ""}
    return turn


def last_reply(path: str) -> str:
    """Copilot runs its stop hook a moment before it writes the reply down."""
    deadline = time.monotonic() + _WRITTEN_WITHIN
    while not (reply := last_turn(path).get("reply", "")) and path and time.monotonic() < deadline:
        time.sleep(0.03)
    return reply


def delegated_task(path: str, subagent: str) -> str:
    """What Claude Code asked of a subagent that is starting. Its hook is not told, but the parent's transcript has it.

    Subagents that start together cannot be told apart, so each is given the tasks of them all.
    """
    deadline = time.monotonic() + _TASK_WRITTEN_WITHIN
    while not (tasks := _open_tasks(path, subagent)) and path and time.monotonic() < deadline:
        time.sleep(0.03)
    return "\n\n".join(tasks)


def _open_tasks(path: str, subagent: str) -> list[str]:
    tasks: dict[str, str] = {}
    for row in _last_rows(path):
        for block in (as_object(each, "") for each in listed(as_object(row.get("message"), ""), "content")):
            if block.get("type") == "tool_use" and block.get("name") in ("Agent", "Task"):
                tasks[first(block, "id")] = first(as_object(block.get("input"), ""), "prompt")
            task = tasks.pop(first(block, "tool_use_id"), "")
            # For a background subagent, the tool result is written at once and contains the subagent's id.
            if task and as_object(row.get("toolUseResult"), "").get("agentId") == subagent:
                return [task]
    return list(tasks.values())


def exit_code(path: str, call: str) -> int | None:
    """A command's exit code from a Codex transcript, since Codex gives its hook only the output."""
    items = (as_object(as_object(row.get("payload"), "").get("item"), "") for row in _last_rows(path))
    return next((item.get("exit_code") for item in items if item.get("id") == call), None)


def _last_rows(path: str) -> Iterator[Json]:
    with suppress(OSError, ValueError), open(path, "rb") as file:  # ValueError: the path contains a NUL
        file.seek(max(0, os.path.getsize(path) - _TAIL_BYTES))
        yield from _rows((line.decode("utf-8-sig", "replace") for line in file), [])


def _lines(path: str) -> Iterator[str | None]:
    decoder = LineDecoder(_LINE_BYTES)
    with open(path, "rb") as file:
        while chunk := file.read(2**16):
            yield from decoder.feed(chunk)
    yield from decoder.feed(b"", final=True)


def _rows(lines: Iterable[str | None], unread: list[int]) -> Iterator[Json]:
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line or "null")
        except (ValueError, RecursionError):  # the last line of a running session may be half written
            row = None
        if isinstance(row, dict):
            yield row
        elif line != "":
            unread.append(number)


def _claude_code(rows: Iterator[Json]) -> Iterator[Json]:
    asked: dict[str, Json] = {}
    reply: list[Json] = []  # held back, because only the last reply of a turn is kept
    for row in rows:
        if row.get("type") not in ("user", "assistant") or row.get("isSidechain") or row.get("isMeta"):
            continue
        content = as_object(row.get("message"), "content").get("content")
        blocks = [each for each in content if isinstance(each, dict)] if isinstance(content, list) else []
        common = {"at": first(row, "timestamp"), "branch": first(row, "gitBranch"), "text": text_of(content)}
        if row["type"] == "assistant":
            if uses := {first(each, "id"): each for each in blocks if each.get("type") == "tool_use"}:
                asked, reply = asked | uses, []
            elif common["text"] and not row.get("isApiErrorMessage"):
                reply = [common | {"kind": "reply"}]
            continue
        for block in blocks:
            if use := asked.pop(first(block, "tool_use_id"), None):
                is_running = as_object(row.get("toolUseResult"), "").get("backgroundTaskId")
                result = {"backgroundTaskId": is_running} if is_running else block.get("content")
                found = calls.observe(first(use, "name"), use.get("input"), result, not block.get("is_error"))
                yield from (common | {"id": use.get("id")} | each for each in found)
        if common["text"] and not common["text"].startswith("[Request interrupted"):
            yield from reply
            reply = []
        if row.get("isCompactSummary"):
            yield common | {"kind": "compact"}
        elif common["text"] and row.get("rowSource") != "harness":
            yield common | {"kind": "prompt"}
    yield from reply


def _is_subagent(about: Json) -> bool:
    """Whether the header of a Codex transcript is a subagent's, whose "user" is the parent agent."""
    return about.get("thread_source") == "subagent" or "subagent" in as_object(about.get("source"), "")


def _codex(rows: Iterator[Json]) -> Iterator[Json]:
    asked: dict[str, Json] = {}
    branch = subagent = ""
    for row in rows:
        payload = as_object(row.get("payload"), "")
        item, call = as_object(payload.get("item"), ""), first(payload, "call_id")
        found: list[Json] = []
        match row.get("type"), payload.get("type"):
            case "session_meta", _:
                branch = first(as_object(payload.get("git"), ""), "branch")
                subagent = first(payload, "id") if _is_subagent(payload) else subagent
            case "compacted", _:
                found = [{"kind": "compact", "text": first(payload, "message")}]
            case "event_msg", "user_message":
                found = [{"kind": "prompt", "text": first(payload, "message")}]
            case "event_msg", "item_completed" if item.get("type") == "UserMessage":
                found = [{"kind": "prompt", "text": text_of(item.get("content"))}]
            case "event_msg", "task_complete":
                found = [{"kind": "reply", "text": first(payload, "last_agent_message")}]
            case "response_item", "function_call" | "custom_tool_call":
                asked[call] = payload
            case "response_item", "function_call_output" | "custom_tool_call_output" if call in asked:
                use = asked.pop(call)
                tool = first(use, "namespace" if first(use, "namespace").startswith("mcp") else "name")
                found = calls.observe(tool, first(use, "arguments", "input"), payload.get("output"), None)
        common = {"at": first(row, "timestamp"), "branch": branch, "id": call, "subagent": subagent}
        yield from (common | each for each in found)
