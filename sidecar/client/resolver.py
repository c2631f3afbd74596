"""Chooses the server, key and project for commands, hooks, the bridge, `install` and `doctor`."""

from collections.abc import Callable
from typing import NamedTuple

from sidecar.client import home
from sidecar.client.links import Links, covered_as
from sidecar.client.repository import innermost
from sidecar.client.variables import Sourced, Variables, plugin_setting

DEFAULT_PORT = 8422
NO_PROJECT = (
    "name a project with --project (or --user, -u), or set AGENTMEM_PROJECT; "
    "in a repository, `agentmem up` links one for good"
)


class Target(NamedTuple):
    """The server to call, the key to send, and what `choose_project` needs to know."""

    url: Sourced
    key: Sourced
    named_project: Sourced
    covered: list[str] | None  # the key's projects, or None if only the server knows them
    links: Links


def find_server(
    url: str | None = None, key: str | None = None, project: str | None = None, *, or_local: bool = False
) -> Target:
    """Takes each value from its flag (the arguments), the environment, `.env` or `client.json`, in that order.

    A plugin's settings come before the environment. Its URL and key go together: no key from the environment or `.env`
    is sent to its URL unless it was meant for that URL, and its key is sent nowhere else.
    With `or_local`, the last resort is a server on this machine. Raises `Unreadable` if a key file cannot be read.
    """
    variables, saved = Variables(), home.read_saved()
    saved_url = _tidy_url(Sourced(str(saved.get("url") or ""), home.saved_path()))
    found_url = _tidy_url(Sourced(url, "--url") if url else variables.get("URL"))
    if not found_url.value:
        found_url = saved_url
    if not found_url.value and or_local:
        found_url = Sourced(f"http://127.0.0.1:{variables.get('PORT').value or DEFAULT_PORT}", "the default")

    given_key = Sourced(key, "--key") if key else variables.get("API_KEY", secret=True)
    if not url and (plugin_url := _tidy_url(plugin_setting("URL"))).value:
        if not key and (plugin_setting("KEY").value or plugin_url.value != found_url.value):
            given_key = plugin_setting("KEY")
        found_url = plugin_url
    named_project = plugin_setting("PROJECT") if plugin_setting("PROJECT").value else variables.get("PROJECT")

    found_key = Sourced()
    if stripped := (given_key.value or "").strip():
        found_key = Sourced(stripped, given_key.source)
    # Some hosts let a repository set variables, so the saved key goes to the saved server and no other.
    elif saved.get("key") and saved_url.value and found_url.value == saved_url.value:
        found_key = Sourced(saved["key"], home.saved_path())

    return Target(
        url=found_url,
        key=found_key,
        named_project=Sourced(project, "--project") if project else named_project,
        covered=saved.get("projects") if found_key.value == saved.get("key") else None,
        links=Links.of(saved),
    )


def find_for_install(url: str | None, key: str | None) -> Target:
    """Like `find_server`, but `.env` only fills gaps, so that installing again never replaces what was saved."""
    environment, saved = Variables(with_file=False), home.read_saved()
    url = url or environment.get("URL").value or saved.get("url")
    target = find_server(url, key, or_local=True)
    if key or environment.get("API_KEY", secret=True).value:
        return target
    if saved.get("key") and _tidy_url(Sourced(saved.get("url"))).value == target.url.value:
        return find_server(url, saved["key"])
    is_for_another_server = _tidy_url(Variables().get("URL")).value not in (None, target.url.value)
    return target._replace(key=Sourced()) if is_for_another_server else target


def overriding(target: Target) -> list[str]:
    """The sources of the variables that would make a hook use another server or key than the target's."""
    variables = Variables()
    pairs = ((_tidy_url(variables.get("URL")), target.url), (variables.get("API_KEY", secret=True), target.key))
    return [str(found.source) for found, wanted in pairs if found.value and found.value.strip() != wanted.value]


def _tidy_url(url: Sourced) -> Sourced:
    value = (url.value or "").strip().rstrip("/")
    return Sourced(value, url.source) if value else Sourced()


def choose_project(
    target: Target, cwd: str, ask_covered: Callable[[], list[str]] = list, *, or_only: bool = False
) -> Sourced:
    """The named project, else the repository's link, else its remote's name if the key covers that.

    A submodule that has neither takes its parent's project.
    `ask_covered` is called only if the key's projects are needed and were not saved. Commands pass `or_only` to fall
    back on the key's only project. Hooks do not, or they would record work in unrelated repositories.
    """
    if target.named_project.value:
        return target.named_project

    def covered() -> list[str]:
        return ask_covered() if target.covered is None else target.covered

    inner = innermost(cwd)
    for repo in inner.with_parents() if inner else ():
        whose = "this repository's" if repo is inner else "the parent repository's"
        if linked := target.links.project(repo.common_dir, repo.marks):
            # A command may be aimed at another server than the one that the link was made for.
            aimed_elsewhere = or_only and target.url.source != home.saved_path()
            if not aimed_elsewhere or covers(covered(), linked):
                return Sourced(linked, f"{whose} link in {home.saved_path()}")
        if repo.remote_name and (found := covered_as(covered(), repo.remote_name)):
            return Sourced(found, "the git remote" if repo is inner else f"{whose} git remote")
    if or_only and (only := only_project(covered())):
        return Sourced(only, "the key's only project")
    return Sourced()


def unused_link(links: Links, cwd: str) -> str | None:
    """Explains it if a link at this repository's path, or a parent's, was made for another repository."""
    inner = innermost(cwd)
    for repo in inner.with_parents() if inner else ():
        if links.project(repo.common_dir, repo.marks):
            break
        if project := links.at(repo.common_dir):
            return f"the link to {project} was made for another repository at {repo.root}, so it does not apply"
    return None


def covers(projects: list[str], project: str) -> bool:
    return "*" in projects or project in projects


def only_project(projects: list[str]) -> str | None:
    return projects[0] if len(projects) == 1 and projects != ["*"] else None
