"""Finds the documents in a folder, and gives a reason for everything that it leaves out."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sidecar.cli.importing.source import Skipped

NOT_A_DOCUMENT = "not Markdown, reStructuredText or plain text"

_SUFFIXES = {".md", ".markdown", ".mdc", ".mdx", ".rst", ".rest"}
_TEXT_SUFFIXES = {".txt", ".text"}
_RULE_FILES = {".cursorrules", ".windsurfrules", ".clinerules", ".roorules", ".goosehints", ".rules"}
_BARE_NAMES = {"agents", "claude", "gemini", "conventions", "contributing", "hacking", "notes", "readme", "todo"}
_FOR_TOOLS = re.compile(r"(?:(?:dev|test)[-_])?(?:requirements|constraints)(?:[-_.]\w+)?|cmakelists|robots|licen[cs]e")
_AGENT_FOLDERS = {".claude", ".clinerules", ".codex", ".cursor", ".gemini", ".github", ".kiro", ".roo", ".windsurf"}
_DEPENDENCIES = {"node_modules", "site-packages", "vendor", "venv"}


def is_note(path: Path) -> bool:
    """Whether the name alone settles the format. A `.txt` file may hold JSON Lines."""
    return path.suffix.lower() in _SUFFIXES or path.name in _RULE_FILES


def is_document(path: Path) -> bool:
    return is_note(path) or path.suffix.lower() in _TEXT_SUFFIXES or path.name.lower() in _BARE_NAMES


def repository_of(path: Path) -> Path | None:
    return next((folder for folder in path.parents if os.path.exists(folder / ".git")), None)


def walk(path: Path) -> Iterator[Path | Skipped]:
    try:
        if path.is_symlink():
            yield Skipped(str(path), "a symbolic link; import what it points to instead")
        elif path.is_dir():
            for child in sorted(path.iterdir()):
                yield from [Skipped(str(child), reason)] if (reason := _left_out(child)) else walk(child)
        else:
            yield path if path.is_file() else Skipped(str(path), "not a regular file")
    except OSError as error:
        yield Skipped(str(path), error.strerror or "unreadable")


def _left_out(path: Path) -> str | None:
    if os.path.isdir(path):
        if path.name in _DEPENDENCIES:
            return "a folder of dependencies; name it to import it"
        hidden = path.name.startswith(".") and path.name not in _AGENT_FOLDERS
        return "a hidden folder; name it to import it" if hidden else None
    if not is_document(path) or path.name.startswith("._"):  # macOS leaves these beside copied files
        return NOT_A_DOCUMENT
    if path.suffix.lower() == ".txt" and _FOR_TOOLS.fullmatch(path.stem.lower()):
        return "usually a licence or a tool's input; name it to import it"
    return None
