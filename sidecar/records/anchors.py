"""Moves memories to a file's new path when the file is renamed on the default branch."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from sidecar.dates import time
from sidecar.hosts.git.renames import MOST_REPORTED
from sidecar.memory.inputs import Input, Time
from sidecar.memory.kinds import MOST_FORMER_PATHS, Path
from sidecar.memory.record import FileRef, HashedFile, Record, path_of
from sidecar.records.writer import Writer
from sidecar.store.queries import renames


class Rename(Input):
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40,64}$")]
    at: Time = Field(description="When it was committed.")
    old: Path
    new: Path
    reused: bool = Field(False, description="The branch has a file at the old path again.")


Renames = Annotated[list[Rename], Field(max_length=MOST_REPORTED)]


def follow(writer: Writer, reported: Sequence[Rename]) -> int:
    """Apply the renames, which come oldest first, to everyone's memories. Returns how many were new."""
    server, count = writer.as_server(), 0
    last = {rename.old: rename for rename in reported}
    for rename in reported:
        if not renames.add(writer, rename.commit, rename.old, rename.new, reused=rename.reused):
            continue
        count += 1
        # Usually every memory moves, even one from a teammate who had not pulled yet. But if another file has had the
        # old path since, later memories are taken to be about that file. Git's times are cut to the second.
        is_shared = rename.reused or last[rename.old] is not rename
        until = time.parse(rename.at) + 1000 if is_shared else time.FOREVER
        for record in server.marked(f"file:{rename.old}"):
            if not record.is_capture and _tied_since(server, record, rename.old) < until:
                server.amend(record, {"files": _moved(record.files, rename.old, rename.new)}, record.lifecycle)
    return count


def _tied_since(server: Writer, record: Record, path: str) -> int:
    """When the memory first named the path or, if an earlier rename brought it there, the memory's own time."""
    first = next(each for each in server.history(record.uid) if path in each.paths)
    return record.at if first.by_key == server.caller.key_id or record.origin == "imported" else first.recorded_at


def _moved(files: Sequence[FileRef], old: str, new: str) -> list[FileRef]:
    moved: dict[str, FileRef] = {}
    for file in files:
        if path_of(file) == old:
            moved.setdefault(new, new if isinstance(file, str) else {**with_former(file, old), "path": new})
        else:
            moved[path_of(file)] = file
    return list(moved.values())


def with_former(file: HashedFile, path: str) -> HashedFile:
    """Adds a path at which a checkout that lacks the rename has this file."""
    earlier = [each for each in file.get("former_paths", []) if each != path]
    return {**file, "former_paths": [*earlier, path][-MOST_FORMER_PATHS:]}
