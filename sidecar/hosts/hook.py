"""`agentmem hook HOST [EVENT]`. It always exits 0 within two seconds, and records any error for `doctor`."""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from typing import NoReturn

from sidecar.client import local_server, wire
from sidecar.client.failures import Failure
from sidecar.client.home import Json
from sidecar.client.repository import Repo, repository
from sidecar.client.resolver import Target, choose_project, find_server
from sidecar.client.variables import hooks_are_off, plugin_setting
from sidecar.hosts import checkout, dialects, events, host_text, live_sessions, overlap, spool, why
from sidecar.hosts.calls import first
from sidecar.hosts.git import background
from sidecar.text.redaction import redact

USAGE = f"Usage: agentmem hook HOST [EVENT]\n\nRun by a host's hooks. HOST is one of {', '.join(dialects.HOSTS)}."

# Deadlines, in seconds from the start. The rest of the two seconds allows for Python's start-up on a busy machine.
_BACKLOG_UNTIL = 0.5
_SYNC_UNTIL = 0.7
_REQUEST_UNTIL = 1.3
_EXIT_AT = 1.5
_STDIN_BYTES = 64 * 2**20
# HTTP statuses that a retry cannot fix. After any other, even a wrong key, the capture stays in the spool.
_FINAL = (400, 403, 413)


def main(arguments: list[str]) -> NoReturn:
    host, event = [*(each for each in arguments if each != overlap.FLAG), "", ""][:2]
    host = "gemini" if host == "gemini-cli" else host
    try:
        if host in dialects.HOSTS:
            _Hook(host, event, is_plugin=overlap.FLAG in arguments).run()
        else:
            print(USAGE, file=sys.stdout if host in ("-h", "--help") else sys.stderr, flush=True)
    finally:
        os._exit(0)  # without waiting for a thread that is stuck


class _Hook:
    def __init__(self, host: str, event: str, *, is_plugin: bool) -> None:
        self._is_plugin = is_plugin
        self._began = time.monotonic()
        self._call = dialects.HookCall(host, event, {})
        self._named = host, event
        self._text = self._message = ""

    def run(self) -> None:
        # In a thread, since neither a name look-up nor an input that never ends can be given a time-out.
        worker = threading.Thread(target=self._guarded, daemon=True)
        worker.start()
        worker.join(_EXIT_AT)
        sys.stdout.buffer.write(self._call.answer(self._text, self._message).encode(errors="replace"))
        sys.stdout.flush()
        if worker.is_alive():
            self._fail("timed out, waiting for the host's input or for the server")

    def _guarded(self) -> None:
        try:
            self._work()
        except Failure as failure:
            self._fail(str(failure))
            if not failure.status:
                with suppress(OSError):  # the failure above is what `doctor` shows
                    local_server.wake(find_server().url.value)
        except Exception as error:  # no input may break the agent, and `doctor` reports this
            self._fail(f"{type(error).__name__}: {error}")

    def _fail(self, message: str) -> None:
        if hooks_are_off():
            return
        with suppress(OSError):
            spool.note(self._call.host, redact(message[:5000])[0][:500])
            spool.trim()

    def _work(self) -> None:
        call = self._call = dialects.HookCall(*self._named, _input())
        if hooks_are_off():  # checked after reading, so that the host does not write into a closed pipe
            return
        target, folders, deadline = find_server(), call.folders, self._began + _REQUEST_UNTIL
        if self._is_plugin:
            gives_way = overlap.has_hook(*self._named)
            if self._named[1] == "SessionStart":
                self._message = _plugin_advice(target, call.host, gives_way)
            if gives_way:
                return
        if not target.url.value or not (folders or target.named_project.value):
            return
        if not (found := call.events()) and not call.calls_us:
            return
        try:
            cwd, name = _place(target, folders or [""], deadline)
        except Failure:  # without a project it cannot even be spooled
            spool.count_lost(call.host)
            raise
        if not name:
            return
        if not call.session.strip():
            raise ValueError("the host's input names no session")
        repo = repository(cwd) if cwd else None
        asks_why = any(each.get("kind") == "prompt" and host_text.asks_why(first(each, "text")) for each in found)
        found = events.prepare(found, repo, cwd, repo.branch if repo else None)
        if repo and (commit := repo.commit):
            found = [each | {"commit": commit} for each in found]
        session = redact(call.session)[0][:200]
        with suppress(OSError):  # if this fails, MCP calls still work, but without a session
            _note_session(call, session, found, repo)
        if asks_why and call.inject:
            self._text = why.explain(target, name, session, deadline)
        if asks_why or not found:
            return
        entry = {"url": target.url.value, "project": name, "host": call.host, "session": session}
        saved, unsaved = None, None
        if lasting := [each for each in found if events.is_lasting(each)]:
            try:  # before it is sent, as a host may kill its last hook early
                saved = spool.add(call.host, entry | {"events": lasting})
            except OSError as error:
                unsaved = f"cannot write the spool: {error}"
        elif not call.inject:
            self._sync(repo, target, name, found)
            return
        refusal = self._catch_up(target)
        self._sync(repo, target, name, found)
        if call.notify:  # set after spooling, since the user would not see the reply to an event sent later
            found = [each | {"notify": True} for each in found]
        reply = _deliver(target, entry | {"events": found}, saved, call.inject, deadline)
        self._message = " ".join(host_text.without_escape_codes(f"{self._message} {first(reply, 'message')}").split())
        text = text if isinstance(text := reply.get("text"), str) and call.inject else ""
        self._text = checkout.checked(text, reply["items"], repo) if text and repo else text
        spool.note(call.host, unsaved or refusal, captured=bool(reply["stored"]))

    def _sync(self, repo: Repo | None, target: Target, project: str, found: list[Json]) -> None:
        """Waits a moment if the agent is about to be briefed or prompted, so that a merge just pulled counts."""
        kinds = {each["kind"] for each in found if "subagent" not in each}
        wait_until = self._began + _SYNC_UNTIL if self._call.inject and kinds & {"start", "prompt"} else 0
        if repo:
            background.start(repo, target, project, always=bool(kinds & {"start", "end"}), wait_until=wait_until)

    def _catch_up(self, target: Target) -> str | None:
        """Delivers the backlog first, to keep the order. Returns why any of it had to be given up."""
        refusal, deadline = None, self._began + _BACKLOG_UNTIL
        for path, entry in spool.claim(target.url.value):
            try:
                _deliver(target, entry, path, False, deadline + 0.2)
            except Failure as failure:
                if failure.status in _FINAL:
                    refusal = f"a spooled capture was refused: {failure}"
                elif failure.status != 500:  # a 500 may be caused by this entry alone, so try the next
                    break
            if time.monotonic() > deadline:
                break
        return refusal


def _plugin_advice(target: Target, host: str, gives_way: bool) -> str:
    """A line for the user if the plugin cannot do as its settings say. No installer was there to tell them."""
    if gives_way:
        if not any(plugin_setting(name).value for name in ("URL", "KEY", "PROJECT")):
            return ""
        return (
            "agentmem: the plugin's settings are not used while the hooks of `agentmem install` are in place. "
            f"To use them, run `agentmem uninstall --host={host}`."
        )
    if plugin_setting("KEY").value and not plugin_setting("URL").value:
        return "agentmem: the plugin's key is not used until its URL is set too."
    if not (target.url.value and target.key.value):
        return "agentmem: memory is off, as it has no server or no key. Run `agentmem up` or `agentmem join`."
    return ""


def _place(target: Target, folders: list[str], deadline: float) -> tuple[str, str | None]:
    """The first of the folders that has a project, and that project."""
    covered = cache(lambda: wire.covered(target, deadline))
    places = ((folder, choose_project(target, folder, covered).value) for folder in folders)
    return next((place for place in places if place[1]), ("", None))


def _note_session(call: dialects.HookCall, session: str, found: list[Json], repo: Repo | None) -> None:
    kinds = [each["kind"] for each in found]
    if "start" in kinds or "end" in kinds:
        live_sessions.remove_old()
    if kinds[-1:] == ["end"]:
        live_sessions.end(call.host, session)
    else:
        live_sessions.note(call.host, session, repo, call.call_id)


def _input() -> Json:
    with open(0, "rb", closefd=False) as stdin:
        data = stdin.read(_STDIN_BYTES)
    text = data.decode(json.detect_encoding(data), "replace")  # PowerShell may add a BOM, or send UTF-16
    with suppress(ValueError):
        if isinstance(payload := json.loads(text), dict):
            return payload
    raise ValueError("the host's input is not a JSON object")


def _deliver(target: Target, entry: Json, saved: str | None, inject: bool, deadline: float) -> Json:
    """Sends an entry. Its spool file is then deleted, or released for a retry if the failure may be temporary."""
    try:
        reply = _send(target, entry, inject, deadline)
    except Failure as failure:
        if saved:
            (spool.drop if failure.status in _FINAL else spool.release)(saved)
        raise
    if saved:
        spool.remove(saved)
    return reply


def _send(target: Target, entry: Json, inject: bool, deadline: float) -> Json:
    path, body = wire.project_path(entry["project"]), {"events": entry["events"], "inject": inject}
    headers = {"X-Agent": entry["host"], "X-Session": entry["session"]}
    try:
        reply = wire.call(target, f"{path}/observe", body, headers, deadline)
    except Failure as failure:
        if failure.status != 403 or "write role" not in str(failure):
            raise
        reply = wire.call(target, f"{path}/inject", body, headers, deadline)
    if not isinstance(reply, dict) or "stored" not in reply:
        raise Failure(f"{target.url.value} answered, but not as agentmem")
    return reply
