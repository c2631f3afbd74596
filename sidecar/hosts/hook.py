"""`agentmem hook HOST [EVENT]`. Whatever happens, it exits 0 in time; what went wrong is left for `doctor`."""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from sidecar.hosts import checkout, config, dialects, events, host_text, live_sessions, project, spool, wire
from sidecar.hosts.calls import first
from sidecar.hosts.config import Config, Json
from sidecar.text.redaction import redact

USAGE = f"Usage: agentmem hook HOST [EVENT]\n\nRun by a host's hooks. HOST is one of {', '.join(dialects.HOSTS)}."

# Seconds from the start. What is left of the promised two is for the interpreter to start on a busy machine.
_BACKLOG_UNTIL = 0.5
_REQUEST_UNTIL = 1.3
_EXIT_AT = 1.5
_STDIN_BYTES = 64 * 2**20
# The server will never take these. Anything else, a wrong key included, may be put right.
_FINAL = (400, 403, 413)


def main(arguments: list[str]) -> NoReturn:
    host, event = [*arguments, "", ""][:2]
    host = "gemini" if host == "gemini-cli" else host
    try:
        if host in dialects.HOSTS:
            _Hook(host, event).run()
        else:
            print(USAGE, file=sys.stdout if host in ("-h", "--help") else sys.stderr, flush=True)
    finally:
        os._exit(0)  # without waiting for a thread that is stuck


class _Hook:
    def __init__(self, host: str, event: str) -> None:
        self._began = time.monotonic()
        self._firing = dialects.HookCall(host, event, {})
        self._named = host, event
        self._text = self._message = ""

    def run(self) -> None:
        # In a thread, since neither a name look-up nor an input that never ends can be given a time-out.
        worker = threading.Thread(target=self._guarded, daemon=True)
        worker.start()
        worker.join(_EXIT_AT)
        sys.stdout.buffer.write(self._firing.answer(self._text, self._message).encode(errors="replace"))
        sys.stdout.flush()
        if worker.is_alive():
            self._fail("timed out, waiting for the host's input or for the server")

    def _guarded(self) -> None:
        try:
            self._work()
        except wire.Failure as failure:
            self._fail(str(failure))
        except Exception as error:  # no input may break the agent, and `doctor` reports this
            self._fail(f"{type(error).__name__}: {error}")

    def _fail(self, message: str) -> None:
        with suppress(OSError):
            spool.note(self._firing.host, redact(message[:5000])[0][:500])
            spool.trim()

    def _work(self) -> None:
        firing = self._firing = dialects.HookCall(*self._named, _input())
        settings, cwd, deadline = config.load(), firing.cwd, self._began + _REQUEST_UNTIL
        if not settings.url or not (cwd or settings.project):
            return
        if not (found := firing.events()) and not firing.calls_us:
            return
        try:
            name = project.resolve(settings, cwd, lambda: wire.covered(settings, deadline))
        except wire.Failure:  # without a project it cannot even be spooled
            spool.count_lost(firing.host)
            raise
        if not name:
            return
        if not firing.session.strip():
            raise ValueError("the host's input names no session")
        repo = project.repository(cwd) if cwd else None
        found = events.prepare(found, repo, cwd, repo.branch if repo else None)
        session = redact(firing.session)[0][:200]
        with suppress(OSError):  # without the note, tool calls only lack their session
            _note_session(firing, session, found, repo)
        if not found:
            return
        entry = {"url": settings.url, "project": name, "host": firing.host, "session": session}
        saved, unsaved = None, None
        if lasting := [each for each in found if events.is_lasting(each)]:
            try:  # before it is sent, as a host may kill its last hook early
                saved = spool.add(firing.host, entry | {"events": lasting})
            except OSError as error:
                unsaved = f"cannot write the spool: {error}"
        elif not firing.inject:
            return
        refusal = self._catch_up(settings)
        if firing.notify:  # only now, as nobody would see the answer to a spooled event
            found = [each | {"notify": True} for each in found]
        reply = _deliver(settings, entry | {"events": found}, saved, firing.inject, deadline)
        self._message = " ".join(host_text.without_escape_codes(first(reply, "message")).split())
        text = text if isinstance(text := reply.get("text"), str) and firing.inject else ""
        self._text = checkout.checked(text, reply["items"], repo) if text and repo else text
        spool.note(firing.host, unsaved or refusal, captured=bool(reply["stored"]))

    def _catch_up(self, settings: Config) -> str | None:
        """Delivers the backlog first, to keep the order. Returns why any of it had to be given up."""
        refusal, deadline = None, self._began + _BACKLOG_UNTIL
        for path, entry in spool.claim(settings.url):
            try:
                _deliver(settings, entry, path, False, deadline + 0.2)
            except wire.Failure as failure:
                if failure.status in _FINAL:
                    refusal = f"a spooled capture was refused: {failure}"
                elif failure.status != 500:  # which may be about this one entry alone
                    break
            if time.monotonic() > deadline:
                break
        return refusal


def _note_session(firing: dialects.HookCall, session: str, found: list[Json], repo: project.Repo | None) -> None:
    kinds = [each["kind"] for each in found]
    if "start" in kinds or "end" in kinds:
        live_sessions.remove_old()
    if kinds[-1:] == ["end"]:
        live_sessions.end(firing.host, session)
    else:
        live_sessions.note(firing.host, session, repo, firing.call_id)


def _input() -> Json:
    with open(0, "rb", closefd=False) as stdin:
        text = stdin.read(_STDIN_BYTES).decode("utf-8-sig", "replace")
    with suppress(ValueError):
        if isinstance(payload := json.loads(text), dict):
            return payload
    raise ValueError("the host's input is not a JSON object")


def _deliver(settings: Config, entry: Json, saved: str | None, inject: bool, deadline: float) -> Json:
    """Sends an entry, and settles its file in the spool."""
    try:
        reply = _send(settings, entry, inject, deadline)
    except wire.Failure as failure:
        if saved:
            (spool.drop if failure.status in _FINAL else spool.release)(saved)
        raise
    if saved:
        spool.remove(saved)
    return reply


def _send(settings: Config, entry: Json, inject: bool, deadline: float) -> Json:
    path, body = wire.project_path(entry["project"]), {"events": entry["events"], "inject": inject}
    headers = {"X-Agent": entry["host"], "X-Session": entry["session"]}
    try:
        reply = wire.call(settings, f"{path}/observe", body, headers, deadline)
    except wire.Failure as failure:
        if failure.status != 403 or "write role" not in str(failure):
            raise
        reply = wire.call(settings, f"{path}/inject", body, headers, deadline)
    if not isinstance(reply, dict) or "stored" not in reply:
        raise wire.Failure(f"{settings.url} answered, but not as agentmem")
    return reply
