"""Detects the format of an import, from the file name if possible and otherwise from the content."""

from pathlib import Path

from sidecar.cli.importing import database, folders, jsonl, markdown, peers
from sidecar.cli.importing.source import Choice, Source
from sidecar.errors import Invalid
from sidecar.files import decode


def source_of(path: Path, project: str | None, choice: Choice | None = None) -> Source:
    path.lstat()  # a missing path is an error, not a skipped file
    choice = choice or Choice()
    if source := peers.read(path, choice):
        return source
    if path.is_symlink() or not path.is_file() or folders.is_note(path):
        choice.refuse_any()
        return markdown.read(path)
    with path.open("rb") as file:
        head = file.read(4096)
    if head.startswith(database.MAGIC):
        return database.read(path, project, choice)
    text = decode(head).lstrip()
    if "\0" not in text[:200]:
        choice.refuse_any()
        if path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.startswith("{"):
            return jsonl.from_file(path)
        if path.suffix.lower() in ("", ".txt", ".text"):
            return markdown.read(path)
    raise Invalid(
        f"{path} is not JSON Lines, Markdown, reStructuredText, plain text, or the store of a known memory tool. "
        "Unpack it if it is an archive; name it .md if it is notes."
    )
