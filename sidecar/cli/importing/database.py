"""A database of the original tool, which is only ever read."""

from collections.abc import Iterator
from pathlib import Path

from sidecar.cli.importing.source import Advanced, Choice, Item, Line, Source
from sidecar.dates import time
from sidecar.errors import Invalid, Unavailable, quoted
from sidecar.records.transfer import line_of
from sidecar.store.sqlite import database_file, legacy_import

MAGIC = b"SQLite format 3\0"


def read(path: Path, project: str | None, choice: Choice) -> Source:
    with database_file.reading(path) as tx:
        if not legacy_import.recognised(tx):
            raise Unavailable(
                f"{path} is not a database of the original agentmem or of a known memory tool. For one of this "
                "version, use `agentmem restore`, or import the output of `agentmem export --format=jsonl`."
            )
        users = legacy_import.users(tx)
    if not choice.everything:  # the original tool's users are our projects, so either flag names one
        users = [_choose(users, project, choice.project if choice.user is None else choice.user, path)]
    return Source("original", (item for user in users for item in _items(path, user)))


def _choose(users: list[str], project: str | None, from_user: str | None, path: Path) -> str:
    wanted = project if from_user is None else from_user
    if wanted is not None and wanted in users:
        return wanted
    if from_user is None and len(users) == 1:
        return users[0]
    if not users:
        raise Invalid(f"{path} holds no memories")
    raise Invalid(f"choose a user of {path} with --from-user, or take --all; it has {', '.join(map(quoted, users))}")


def _items(path: Path, user: str) -> Iterator[Item]:
    now = time.now()
    with database_file.reading(path) as tx:
        for record in legacy_import.records(tx, user):
            yield Line(f"{path}, {record.kind} {quoted(record.id)}", line_of(record, now))
            yield Advanced(1)
