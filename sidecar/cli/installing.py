"""`install`, `uninstall` and `link`."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from sidecar.cli import shell
from sidecar.cli.backend import ask
from sidecar.client import home
from sidecar.client.failures import Failure, not_agentmem
from sidecar.client.links import Links
from sidecar.client.repository import Repo, innermost, repository
from sidecar.client.resolver import (
    Target,
    choose_project,
    covers,
    find_for_install,
    find_server,
    only_project,
    overriding,
    unused_link,
)
from sidecar.client.variables import Sourced
from sidecar.errors import Invalid
from sidecar.hosts.install import changes
from sidecar.hosts.install.table import Host, hosts
from sidecar.memory.inputs import validate
from sidecar.operations.invoke import Claims
from sidecar.text.values import Json

_CAPTURE = {
    "turns": "Prompts, final replies, commands and edited files' names are recorded, redacted and private to you.",
    "tools": "Commands and edited files' names are recorded, redacted and private to you; prompts and replies are not.",
    "off": "Nothing is recorded.",
}


def _check_covered(project: str, projects: list[str]) -> None:
    validate(Claims, {"project": project})
    if not covers(projects, project):
        raise Invalid(f"the key does not cover {project!r}, only {', '.join(projects)}")


def named_hosts(names: tuple[str, ...], project: str | None = None) -> list[Host]:
    table = hosts(project)
    if unknown := [name for name in names if name not in table]:
        raise Invalid(f"--host: no host is called {unknown[0]!r}; choose from {', '.join(table)}")
    return [table[name] for name in dict.fromkeys(names)]


def _change(chosen: list[Host], *, remove: bool, dry_run: bool, strict: bool) -> dict[str, Json]:
    plans, report = {}, {}
    for host in chosen:
        try:
            plans[host.name] = changes.plan(host, remove=remove)
        except Invalid as problem:
            if strict:
                raise Invalid(f"nothing was changed, because of {host.name}: {problem.message}") from None
            report[host.name] = {"status": "failed", "error": problem.message}
    for host in (host for host in chosen if host.name in plans):
        plan = plans[host.name]
        status = "would change" if dry_run else "removed" if remove else "installed"
        entry: Json = {"status": status if plan else "unchanged", "files": [str(change.path) for change in plan]}
        if notes := [f"{change.path}: {note}" for change in plan for note in change.notes]:
            entry["notes"] = notes
        try:
            entry["backups"] = [] if dry_run else [str(path) for path in changes.apply(host, plan)]
        except (Invalid, OSError) as error:
            if strict:
                raise
            entry = {"status": "failed", "error": str(error)}
        report[host.name] = entry
    return report


def _capture(target: Target, project: str | None) -> Json:
    policy = "turns"
    if project:
        try:
            policy = ask(target, "policy", project)["capture"]
        except Failure as failure:
            if failure.status != 404:  # a project has the default policy until its first write creates it
                raise
    return {"policy": policy, "meaning": _CAPTURE[policy] + ("" if project else " A project may choose otherwise.")}


def saved_for_change() -> home.Saved:
    """Reads `client.json` in order to change it. A damaged file is an error here, so that it is not overwritten."""
    saved, file = home.read_saved(), Path(home.saved_path())
    if not saved and file.exists() and file.read_bytes().strip() not in (b"", b"{}"):
        raise Invalid(f"{file} is damaged; correct or delete it")
    return saved


def _kept_links(saved: home.Saved, projects: list[str]) -> Links:
    """The links that the key covers. One that was saved without marks gets those of the repository now there."""
    old = Links.of(saved)
    kept = {folder: name for folder, name in old.projects.items() if covers(projects, name)}
    found = {folder: Repo(folder, folder).marks for folder in kept if os.path.isdir(folder)}
    return Links(kept, found | old.marks)


def install(
    host: tuple[str, ...], url: str | None, key: str | None, project: str | None, dry_run: bool, strict: bool
) -> None:
    shell.show(attach(host, url, key, project, dry_run=dry_run, strict=strict))


def attach(
    host: tuple[str, ...],
    url: str | None,
    key: str | None,
    project: str | None,
    *,
    dry_run: bool = False,
    strict: bool = False,
) -> Json:
    named_hosts(host)
    saved, with_key = saved_for_change(), key is not None
    target = find_for_install(url, key)
    url, key = target.url.value or "", target.key.value or ""
    if not url.startswith(("http://", "https://")):
        raise Invalid("--url must start with http:// or https://")
    if not (key.isascii() and key.replace("_", "").isalnum()):
        raise Invalid("give a key with --key or AGENTMEM_API_KEY; `agentmem key create` makes one")
    identity = ask(target, "/v1/whoami")
    if not (projects := identity.get("projects")):
        raise not_agentmem(url, 200)
    if project:
        _check_covered(project, projects)
    default, links, repo = project or only_project(projects), _kept_links(saved, projects), repository(os.getcwd())
    # Link the current repository only when a key is being set up, and never a home folder that is a repository.
    setting_up = (with_key or key != saved.get("key")) and repo and Path(repo.root) != Path.home().resolve()
    if repo and default and (project or (setting_up and not links.project(repo.common_dir, repo.marks))):
        links = links.adding(repo.common_dir, repo.marks, default)
    # Agents may not inherit this shell's AGENTMEM_PROJECT, so report the project that they find without it.
    here = choose_project(target._replace(named_project=Sourced(), covered=projects, links=links), os.getcwd()).value
    capture = _capture(target, here or default)

    chosen = named_hosts(host, default) or [each for each in hosts(default).values() if each.found]
    if strict and not chosen:
        raise Invalid("no host was found; name one with --host")
    report = _change(chosen, remove=False, dry_run=dry_run, strict=strict)
    ready = [each for each in chosen if report[each.name]["status"] != "failed"]
    names = sorted({*saved.get("hosts", []), *(each.name for each in ready)})
    wanted: home.Saved = saved | links.saved() | {"url": url, "key": key, "projects": projects, "hosts": names}
    if wanted != saved and not dry_run:
        home.save(wanted)

    todo = [f"{name}: {entry['error']}. Then install again." for name, entry in report.items() if "error" in entry]
    todo += [f"{each.name}: {each.todo}" for each in ready if each.todo]
    todo += [
        f"{source} overrides what was saved. Remove it to use this server and key." for source in overriding(target)
    ]
    advice = {
        "No host was found; name one with --host.": not chosen,
        "Run `agentmem link PROJECT` in each repository that should have memory.": not here,
        "This key only reads, so nothing will be captured.": identity.get("role") == "read",
        "The key travels unencrypted: use an https:// URL.": url.startswith("http:")
        and urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"),
        "Restart running agents, then check with `agentmem doctor`.": any(e.get("files") for e in report.values()),
    }
    todo += [text for text, applies in advice.items() if applies]
    return {"url": url, "project": here, "capture": capture, "hosts": report, "todo": todo}


def uninstall(host: tuple[str, ...], dry_run: bool, strict: bool) -> None:
    saved = saved_for_change()
    report = _change(named_hosts(host) or list(hosts().values()), remove=True, dry_run=dry_run, strict=strict)
    left = [name for name in saved.get("hosts", []) if name not in report or report[name]["status"] == "failed"]
    plugins = [name for name, each in hosts().items() if each.has_plugin]
    for name in report.keys() & plugins:
        report[name].setdefault("notes", []).append("its agentmem plugin goes on working, with the saved key")
    forget = not host and not left and not plugins
    if saved and not dry_run:
        kept = saved | {"hosts": left}
        if forget:
            kept.pop("key", None)
        home.save(kept)
    shown = {name: entry for name, entry in report.items() if host or name in plugins or entry["status"] != "unchanged"}
    shell.show({"hosts": shown, "key_removed": forget and "key" in saved and not dry_run})


def link(name: str | None, project: str | None, remove: bool) -> None:
    saved, repo = saved_for_change(), innermost(os.getcwd())
    if not repo:
        raise Invalid(f"{Path.cwd()} is not in a git repository")
    links = Links.of(saved)
    unused = unused_link(links, os.getcwd())
    links = links.without(repo.common_dir)
    if not remove:
        if not saved.get("key"):
            raise Invalid("run `agentmem up`, or `agentmem install --url=... --key=...`, first")
        if not (project := name or project or only_project(saved.get("projects", []))):
            raise Invalid("name the project: `agentmem link PROJECT`")
        _check_covered(project, saved.get("projects", []))
        links = links.adding(repo.common_dir, repo.marks, project)
    home.save(saved | links.saved())
    chosen = choose_project(find_server(), os.getcwd())
    shown = {"repository": str(repo.root), "project": chosen.value, "source": chosen.source}
    if unused and not unused_link(links, os.getcwd()):
        unused += f"; it is now {'removed' if remove else 'replaced'}"
    shell.show(shown | ({"note": unused} if unused else {}))
