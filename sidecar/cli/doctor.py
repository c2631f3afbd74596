"""`status` and `doctor`: whether it runs, and what is wrong."""

import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from sidecar import settings
from sidecar.cli import shell
from sidecar.cli.installing import ask
from sidecar.errors import Invalid, NotFound, Problem
from sidecar.hosts import config, spool
from sidecar.hosts.install.changes import plan
from sidecar.hosts.install.table import Host, hosts
from sidecar.hosts.project import resolve
from sidecar.text.values import Json

_INSTALL = "Run `agentmem install --url=... --key=...`."


def _check(name: str, detail: str, fix: str | None = None, *, level: str = "error", **more: str | None) -> Json:
    return {"check": name, "status": level if fix else "ok", "detail": detail, **more} | ({"fix": fix} if fix else {})


def _activity(host: str) -> Json:
    try:
        return dict(json.loads(Path(config.folder(), "status", f"{host}.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _last_capture(host: str) -> str | None:
    seconds = _activity(host).get("last_capture")
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if seconds else None


def _url() -> str:
    return (config.load().url or f"http://127.0.0.1:{settings.load().port}").rstrip("/")


def _server(project: str | None) -> Iterator[Json]:
    url, key = _url(), config.load().key
    try:
        ready = ask(url, key or "none", "/ready")
    except Problem as problem:
        yield _check("server", problem.message, "Start it with `agentmem serve`, or install again with another --url.")
        return
    yield _check("server", f"{url} runs version {ready.get('version')}")
    model = ready.get("embeddings", {}).get("status")
    fix = "Search is by keyword only. See the server's log, and check AGENTMEM_EMBEDDING_MODEL."
    yield _check("model", str(model), None if model in ("ready", "loading", "off") else fix)
    if not key:
        yield _check("key", "none is saved", _INSTALL)
        return
    try:
        identity = ask(url, key, "/v1/whoami")
    except Problem as problem:
        yield _check("key", problem.message, f"Get a new one from `agentmem key create`. {_INSTALL}")
        return
    fix_role = "Nothing is captured with it: install again with a write key." if identity["role"] == "read" else None
    yield _check("key", f"{identity['role']} on {', '.join(identity['projects'])}", fix_role, level="warning")
    yield from _project(url, key, project)


def _project(url: str, key: str, project: str | None) -> Iterator[Json]:
    relink = "Run `agentmem link PROJECT` in the repository."
    if not project:
        yield _check("project", "this folder has none, so hooks do nothing here", relink, level="warning")
        return
    try:
        policy, stats = ask(url, key, "policy", project), ask(url, key, "stats", project)
    except NotFound:
        yield _check("project", f"{project}, still empty")
    except Problem as problem:
        yield _check("project", problem.message, relink)
    else:
        yield _check("project", f"{project}, capture: {policy['capture']}")
        failed = stats["jobs"].get("failed", 0)
        fix = "See why in `agentmem job list`, then run `agentmem job retry ID`." if failed else None
        yield _check("queue", f"{stats['pending']} pending, {failed} failed", fix, level="warning")


def _host(host: Host) -> Json:
    again = f"`agentmem install --host={host.name}`"
    try:
        if stale := plan(host):
            return _check(host.name, f"our entries in {stale[0].path} are missing or out of date", f"Run {again}.")
    except Invalid as problem:
        return _check(host.name, problem.message, f"Correct the file, then run {again}.")
    if not host.captures:
        return _check(host.name, "tools are set up")
    activity, last = _activity(host.name), _last_capture(host.name)
    if activity.get("last_error") and (activity.get("last_error_at") or 0) > (activity.get("last_ok") or 0):
        fix = "Put the server and key right, then send the agent a prompt."
        return _check(host.name, f"its last hook failed: {activity['last_error']}", fix, last_capture=last)
    if dropped := activity.get("dropped"):
        fix = f"Keep the server reachable. Deleting status/{host.name}.json in {config.folder()} resets the count."
        return _check(host.name, f"{dropped} events were lost", fix, level="warning", last_capture=last)
    if not last:
        fix = f"Restart it and send a prompt in a linked repository. {host.todo or ''}".strip()
        return _check(host.name, "set up, but nothing has been captured", fix, level="warning", last_capture=None)
    return _check(host.name, "capturing", last_capture=last)


def _client() -> Iterator[Json]:
    file = Path(config.folder(), "client.json")
    if os.name != "nt" and file.exists() and file.stat().st_mode & 0o077:
        yield _check("settings", "other users can read the key", f"Run `chmod 600 {file}`.")
    waiting = spool.waiting()
    folder = Path(config.folder(), "spool")
    advice = f"The next hook that reaches their server delivers them. If its URL has changed, delete {folder}."
    fix = advice if waiting else None
    yield _check("spool", f"{waiting} waiting", fix, level="warning")
    installed = config.read().get("hosts", [])
    if not installed:
        yield _check("hosts", "none is set up", _INSTALL)
    for name, host in hosts().items():
        if name in installed:
            yield _host(host)
        elif host.found:
            yield _check(name, "found, but not set up", f"Run `agentmem install --host={name}`.", level="warning")


def doctor(project: str | None) -> int:
    checks = [*_server(project or resolve(config.load(), os.getcwd())), *_client()]
    healthy = all(check["status"] != "error" for check in checks)
    shell.show({"ok": healthy, "checks": checks})
    return 0 if healthy else 1


def status() -> None:
    url = _url()
    try:
        ready = ask(url, "none", "/ready")
        server = {"running": True, "version": ready.get("version"), "embeddings": ready.get("embeddings")}
    except Problem as problem:
        server = {"running": False, "error": problem.message}
    captures = {name: {"last_capture": _last_capture(name)} for name in config.read().get("hosts", [])}
    project = resolve(config.load(), os.getcwd())
    shell.show({"url": url, **server, "project": project, "spooled": spool.waiting(), "hosts": captures})
