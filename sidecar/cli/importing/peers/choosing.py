"""Decides which of a store's entries an import takes."""

from collections.abc import Collection, Iterable
from pathlib import Path

from sidecar.cli.importing.peers.entry import Entry, last_step
from sidecar.cli.importing.source import Choice
from sidecar.errors import Invalid

_MOST_NAMED = 200


def reasons_to_skip(entries: list[Entry], choice: Choice, path: Path) -> list[str]:
    """One for each entry, empty if it is taken. Raises if the choice is missing or matches nothing."""
    live = [each for each in entries if not each.skip]
    users = {each.user for each in live if each.user}
    if choice.user is not None and choice.user not in {each.user for each in entries if each.user}:
        raise Invalid(f"{path} has no user {choice.user!r}; it has {_listed(users)}")
    if choice.user is None and len(users) > 1 and not choice.everything:
        raise Invalid(f"choose a user of {path} with --from-user, or take --all; it has {_listed(users)}")
    projects = _projects(live)
    if choice.project is None and len(projects) > 1 and not choice.everything:
        raise Invalid(f"choose a project of {path} with --from-project, or take --all; it has {_listed(projects)}")
    project = None if choice.project is None else _resolve(entries, choice.project, path)
    last = {each.key: each for each in entries if each.key}
    return [_reason(each, last.get(each.key, each), choice, project) for each in entries]


def first_present(entries: list[Entry], names: Iterable[str]) -> str | None:
    """The first of the names that an entry has."""
    present = {name for each in entries for name in _names(each)}
    return next((name for name in names if name.casefold() in present), None)


def _reason(entry: Entry, last: Entry, choice: Choice, project: str | None) -> str:
    if entry is not last:
        return "an earlier version"
    if entry.skip or entry.fault:
        return entry.skip
    if choice.user is not None and entry.user != choice.user:
        return "another user's" if entry.user else "names no user; --all takes it"
    if project is not None and not _belongs(entry, project):
        if entry.projects:
            return "another project's"
        if not entry.private:  # a private entry without a project is about the person, and holds everywhere
            return "names no project; --all takes it"
    if entry.opt_in and entry.opt_in not in choice.include:
        return f"needs --include={entry.opt_in}"
    return "" if entry.content or entry.title else "it holds no text"


def _belongs(entry: Entry, project: str) -> bool:
    """A project that is given as a path also has the entries that name only its folder."""
    wanted = project.casefold()
    return not _names(entry).isdisjoint([wanted, last_step(wanted) if _is_path(wanted) else wanted])


def _names(entry: Entry) -> set[str]:
    return {name.casefold() for name in (*entry.projects, *entry.hints)}


def _resolve(entries: list[Entry], wanted: str, path: Path) -> str:
    """A project that the store names by a path may be chosen by its folder's name."""
    projects = _projects(entries)
    wanted = wanted.rstrip("/\\") or wanted
    by_folder = {each for each in projects if _ends_in(each.casefold(), wanted.casefold())}
    if len(by_folder) > 1:
        raise Invalid(f"--from-project={wanted} could be any of {_listed(by_folder)}; give the whole name")
    chosen = next(iter(by_folder), wanted)
    if any(_belongs(each, chosen) for each in entries):
        return chosen
    raise Invalid(f"{path} has no project {wanted!r}; it has {_listed(projects)}")


def _ends_in(project: str, folder: str) -> bool:
    if project.startswith("-"):  # Claude Code writes a path with dashes
        return project.endswith(f"-{folder}")
    return _is_path(project) and last_step(project) == folder


def _projects(entries: list[Entry]) -> Collection[str]:
    return {name.casefold(): name for each in entries for name in each.projects}.values()


def _is_path(name: str) -> bool:
    return name.startswith(("/", "~", "\\")) or name[1:2] == ":"


def _listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(repr(name[:500]) for name in sorted(names)[:_MOST_NAMED]) + more or "none"
