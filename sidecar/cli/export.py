"""The `export` command: Markdown into a folder and never outside it, or JSON Lines into one file."""

import os
import sys
import unicodedata
from pathlib import Path
from typing import IO, Any

import click

from sidecar.cli import agents_md, generated, shell
from sidecar.cli.backend import Backend
from sidecar.cli.progress import progress
from sidecar.errors import Invalid
from sidecar.files import replacing
from sidecar.operations import OPERATIONS
from sidecar.text.values import Json, dumps

PAGE_LINES = 500


def command() -> click.Command:
    formats = click.Choice(["markdown", "jsonl", "agents-md"])
    parameters = [
        click.Option(
            ["--target"],
            metavar="PATH",
            help="A folder for Markdown; a file, or -, for JSON Lines; a file for agents-md.",
        ),
        click.Option(["--format"], type=formats, help="Default: jsonl for a .jsonl target or -, otherwise markdown."),
        click.Option(
            ["--private/--no-private"],
            default=None,
            help="JSON Lines: with others' private memories, as an admin's export is by default, or without.",
        ),
        *generated.options(OPERATIONS["export_markdown"], ["cursor"]),
    ]
    text = "Write the project as linked Markdown files, with its history as JSON Lines, or into AGENTS.md."
    return generated.command("export", text, parameters, _run)


def _run(target: str | None, format: str | None, **arguments: Any) -> None:
    given = {name: value for name, value in arguments.items() if value is not None}
    path = Path(target) if target and target != "-" else None
    lines = target == "-" or (path is not None and path.suffix.lower() in (".jsonl", ".ndjson"))
    if format == "agents-md":
        if given:
            raise Invalid(f"--{next(iter(given))} does not apply to --format=agents-md")
        file = path / "AGENTS.md" if path and path.is_dir() else path or Path("AGENTS.md")
        shell.show(shell.execute(lambda backend: agents_md.write(backend, file)))
    elif format == "jsonl" or (format is None and lines):
        if path is None:
            shell.execute(lambda backend: _stream(backend, sys.stdout.buffer, given))
        else:
            shell.show(shell.execute(lambda backend: write_lines(backend, path, given)))
    elif path is None:
        raise Invalid("name a folder with --target, or use --format=jsonl for standard output")
    elif given.pop("private", False):
        raise Invalid("--private needs --format=jsonl; Markdown holds only what you can see")
    else:
        shell.show(shell.execute(lambda backend: write_markdown(backend, path, given)))


async def write_lines(backend: Backend, target: Path, arguments: Json) -> Json:
    """Writes a file that only the user can read. The target is replaced only when the export is complete."""
    path = target.expanduser().resolve()
    if path.exists() and not path.is_file():
        raise Invalid(f"{target} is not a file; name one such as memory.jsonl, or - for standard output")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        written = await _stream(backend, file, arguments)
    return {"lines_written": written, "path": str(path)}


async def _stream(backend: Backend, file: IO[bytes], arguments: Json) -> int:
    written, arguments = 0, arguments | {"limit": PAGE_LINES}
    watched = sys.stderr.isatty() and not file.isatty()
    with progress("Exporting", (await backend.call("stats", {}))["total"] if watched else None, watched) as advance:
        while True:
            page = await backend.call("export", arguments)
            file.writelines(f"{dumps(line)}\n".encode() for line in page)
            written += len(page)
            advance(len(page))
            if not page.next_cursor:
                return written
            arguments = arguments | {"cursor": page.next_cursor}


async def write_markdown(backend: Backend, target: Path, arguments: Json) -> Json:
    root = target.expanduser().resolve()
    written: set[str] = set()
    while True:
        page = await backend.call("export_markdown", arguments)
        root.mkdir(parents=True, exist_ok=True)
        for file in page["files"]:
            name = file["path"]
            if _spelling(name) in written:
                name = f"{name.removesuffix('.md')}-{file['uid']}.md"
            written.add(_spelling(name))
            _write(root, name, file["content"])
        if not page["next_cursor"]:
            return {"files_written": len(written), "path": str(root)}
        arguments = arguments | {"cursor": page["next_cursor"]}


def _spelling(name: str) -> str:
    """Some file systems treat names that differ only in case or Unicode normalisation as the same file."""
    return unicodedata.normalize("NFC", name).casefold()


def _write(root: Path, name: str, content: str) -> None:
    path = root / name
    if not path.resolve().is_relative_to(root):
        raise Invalid(f"{path} leads outside the target, perhaps through a symbolic link; remove it")
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb", opener=lambda file, flags: os.open(file, flags, 0o600)) as file:
        file.write(content.encode())
