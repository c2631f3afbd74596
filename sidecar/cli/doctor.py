"""`status` and `doctor`: whether it runs, and what is wrong."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from sidecar import settings
from sidecar.cli import shell
from sidecar.cli.backend import ask, names_database, server_for_commands
from sidecar.client import home, local_server
from sidecar.client.failures import Failure
from sidecar.client.repository import repository
from sidecar.client.resolver import Target, choose_project, find_server, unused_link
from sidecar.client.variables import Sourced, hooks_are_off
from sidecar.errors import Invalid, Problem
from sidecar.hosts import spool
from sidecar.hosts.git.status import Status
from sidecar.hosts.install.changes import plan
from sidecar.hosts.install.table import Host, hosts
from sidecar.store.sqlite import database_file
from sidecar.text.values import Json

_INSTALL = "Run `agentmem up`, `agentmem join` with an invitation, or `agentmem install --url=... --key=...`."


def _check(name: str, detail: str, fix: str | None = None, *, level: str = "error", **more: str | None) -> Json:
    return {"check": name, "status": level if fix else "ok", "detail": detail, **more} | ({"fix": fix} if fix else {})


def _last_capture(host: str) -> str | None:
    seconds = spool.status(host).get("last_capture")
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if seconds else None


def _server(target: Target) -> Iterator[Json]:
    url, key = target.url, target.key
    local_server.wait_until_listening(url.value)
    try:
        ready = ask(target, "/ready")
    except Failure as failure:
        fix = (
            local_server.failure()
            or "Start it with `agentmem up` or `agentmem serve`, or install again with another --url."
        )
        yield _check("server", str(failure), fix, source=url.source)
        return
    yield _check("server", f"{url.value} runs version {ready.get('version')}", source=url.source)
    model = ready.get("embeddings", {}).get("status")
    fix = "Search is by keyword only. See the server's log, and check AGENTMEM_EMBEDDING_MODEL."
    yield _check("model", str(model), None if model in ("ready", "loading", "off") else fix)
    if not key.value:
        yield _check("key", "none is saved", _INSTALL)
        return
    try:
        identity = ask(target, "/v1/whoami")
    except Failure as failure:
        yield _check("key", str(failure), f"Get a new one from `agentmem key create`. {_INSTALL}", source=key.source)
        return
    fix_role = "Nothing is captured with it: install again with a write key." if identity["role"] == "read" else None
    detail = f"{identity['role']} on {', '.join(identity['projects'])}"
    yield _check("key", detail, fix_role, level="warning", source=key.source)
    yield from _project(target, choose_project(target, os.getcwd(), lambda: identity["projects"]))
    yield from _commands(target, identity["key_id"])


def _commands(target: Target, key_id: str) -> Iterator[Json]:
    """Reports it if commands work on a database file that the hooks' server does not use."""
    try:
        loaded = settings.load()
        # The server knows our key, so its database is the one that lists the key.
        if server_for_commands(loaded, "any") or loaded.database_url or database_file.lists_key(loaded.db_path, key_id):
            return
    except Problem as problem:
        yield _check("commands", problem.message, "Other commands fail until this is corrected.", level="warning")
        return
    detail = f"commands use {loaded.db_path}, but hooks use {target.url.value}, which has another database"
    fix = f"Set AGENTMEM_URL={target.url.value} in {Path(home.folder(), '.env')}"
    if names_database(loaded):  # the user chose this database, so the split may be intended
        yield _check("commands", detail, f"{fix}, if commands should use the server.", level="warning")
    else:
        yield _check("commands", detail, f"{fix}. To keep what the file holds, `agentmem export` it first.")


def _project(target: Target, chosen: Sourced) -> Iterator[Json]:
    relink = "Run `agentmem link PROJECT` in the repository."
    if unused := unused_link(target.links, os.getcwd()):
        yield _check("link", unused, f"{relink} Or delete the link with `agentmem link --remove`.", level="warning")
    if not (project := chosen.value):
        yield _check("project", "this folder has none, so hooks do nothing here", relink, level="warning")
        return
    try:
        policy, stats = ask(target, "policy", project), ask(target, "stats", project)
    except Failure as failure:
        if failure.status == 404:
            yield _check("project", f"{project}, still empty", source=chosen.source)
        else:
            yield _check("project", str(failure), relink, source=chosen.source)
    else:
        yield _check("project", f"{project}, capture: {policy['capture']}", source=chosen.source)
        failed = stats["jobs"].get("failed", 0)
        fix = "See why in `agentmem job list`, then run `agentmem job retry ID`." if failed else None
        yield _check("queue", f"{stats['pending']} pending, {failed} failed", fix, level="warning")
        yield from _llm(stats.get("llm", {}))
    yield from _sync(target, project)


def _llm(llm: Json) -> Iterator[Json]:
    if llm.get("error"):
        fix = "Summaries wait for it, and other work goes on. Correct the cause, then run `agentmem test-llm`."
        yield _check(
            "llm", f"{llm['model']} is {llm['state']} since {llm['since']}: {llm['error']}", fix, level="warning"
        )
    elif llm.get("model"):
        yield _check("llm", f"{llm['model']}, {'answering' if llm.get('state') == 'ok' else 'not called yet'}")


def _sync(target: Target, project: str) -> Iterator[Json]:
    repo = repository(os.getcwd())
    if not (repo and (done := Status(repo, target.url.value, project).done())):
        return
    if error := done.get("error"):
        fix = "Until it works, merges and new commits go unnoticed. Correct the cause, then run `agentmem sync`."
        yield _check("sync", f"the last one failed: {error}", fix, level="warning")
    else:
        yield _check("sync", done.get("note") or "the last one succeeded")


def _host(host: Host) -> Json:
    again = f"`agentmem install --host={host.name}`"
    try:
        if stale := plan(host):
            return _check(host.name, f"our entries in {stale[0].path} are missing or out of date", f"Run {again}.")
    except Invalid as problem:
        return _check(host.name, problem.message, f"Correct the file, then run {again}.")
    if not host.captures:
        return _check(host.name, "tools are set up")
    return _activity(host)


def _activity(host: Host) -> Json:
    activity, last = spool.status(host.name), _last_capture(host.name)
    if activity.get("last_error") and (activity.get("last_error_at") or 0) > (activity.get("last_ok") or 0):
        fix = "Put the server and key right, then send the agent a prompt."
        return _check(host.name, f"its last hook failed: {activity['last_error']}", fix, last_capture=last)
    if dropped := activity.get("dropped"):
        fix = f"Keep the server reachable. Deleting status/{host.name}.json in {home.folder()} resets the count."
        return _check(host.name, f"{dropped} events were lost", fix, level="warning", last_capture=last)
    if not last:
        fix = f"Restart it and send a prompt in a linked repository. {host.todo or ''}".strip()
        return _check(host.name, "set up, but nothing has been captured", fix, level="warning", last_capture=None)
    return _check(host.name, "capturing", last_capture=last)


def _attached() -> list[str]:
    return sorted({*home.read_saved().get("hosts", []), *(name for name, host in hosts().items() if host.has_plugin)})


def _client() -> Iterator[Json]:
    file = Path(home.saved_path())
    if os.name != "nt" and file.exists() and file.stat().st_mode & 0o077:
        yield _check("settings", "other users can read the key", f"Run `chmod 600 {file}`.")
    if hooks_are_off():
        yield _check("hooks", "AGENTMEM_HOOKS switches them off", "Unset it, if agents start here.", level="warning")
    waiting = spool.waiting()
    folder = Path(home.folder(), "spool")
    advice = f"The next hook that reaches their server delivers them. If its URL has changed, delete {folder}."
    fix = advice if waiting else None
    yield _check("spool", f"{waiting} waiting", fix, level="warning")
    installed = home.read_saved().get("hosts", [])
    if not _attached():
        yield _check("hosts", "none is set up", _INSTALL)
    for name, host in hosts().items():
        if name in installed:
            yield _host(host)
        elif host.has_plugin:
            yield _activity(host) | {"source": "the plugin"}
        elif host.found:
            yield _check(name, "found, but not set up", f"Run `agentmem install --host={name}`.", level="warning")


def doctor(project: str | None) -> int:
    checks = [*_server(find_server(project=project, or_local=True)), *_client()]
    healthy = all(check["status"] != "error" for check in checks)
    shell.show({"ok": healthy, "checks": checks})
    return 0 if healthy else 1


def status() -> None:
    target = find_server(or_local=True)
    try:
        ready = ask(target._replace(key=Sourced()), "/ready")
        server = {"running": True, "version": ready.get("version"), "embeddings": ready.get("embeddings")}
    except Failure as failure:
        server = {"running": False, "error": str(failure)}
    captures = {name: {"last_capture": _last_capture(name)} for name in _attached()}
    try:
        project = choose_project(target, os.getcwd(), lambda: ask(target, "/v1/whoami").get("projects", [])).value
    except Failure:
        project = None
    url = target.url.value
    shell.show({"url": url, **server, "project": project, "spooled": spool.waiting(), "hosts": captures})
