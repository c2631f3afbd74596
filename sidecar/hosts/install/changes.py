"""Works out what a host's files should hold, then writes them."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sidecar.client import home
from sidecar.errors import Invalid
from sidecar.files import replacing
from sidecar.hosts.install.entries import Document, Entry
from sidecar.hosts.install.table import Host

_BOM = "\ufeff"


@dataclass(frozen=True)
class Change:
    path: Path
    old: bytes | None
    new: bytes | None  # None deletes the file


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _edited(path: Path, old: bytes | None, entries: Sequence[Entry], remove: bool) -> bytes | None:
    raw = (old or b"").decode()
    text = raw.removeprefix(_BOM).replace("\r\n", "\n")
    document = Document(text, path.suffix)
    for entry in reversed(entries) if remove else entries:
        (entry.remove if remove else entry.add)(document)
    if document.text == text:
        return old
    if document.text.strip() in ("", "{}") and not path.is_symlink():
        return None
    text = document.text.replace("\n", "\r\n") if "\r\n" in raw else document.text
    return (_BOM * raw.startswith(_BOM) + text).encode()


def _writable(path: Path) -> bool:
    path = path.resolve()
    folder = next(parent for parent in path.parents if parent.exists())
    return os.access(folder, os.W_OK) and (not path.exists() or os.access(path, os.W_OK))


def plan(host: Host, *, remove: bool = False) -> list[Change]:
    """Every change that the host needs, or Invalid if any one of them cannot be made."""
    changes = []
    for path in [*host.files, *host.settings]:
        try:
            old = _read(path)
            if path in host.files:
                new = None if remove else host.files[path].encode()
            else:
                new = _edited(path, old, host.settings[path], remove)
            if new != old and not _writable(path):
                raise ValueError("it is read-only")
        except (ValueError, OSError, RecursionError) as error:
            raise Invalid(f"{path} was left alone: {getattr(error, 'strerror', error)}") from None
        if new != old:
            changes.append(Change(path, old, new))
    return changes


def _write(path: Path, content: bytes) -> None:
    path = path.resolve()  # a link into a dotfiles repository stays a link
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, keep_mode=True) as file:
        file.write(content)


def apply(host: Host, changes: Sequence[Change]) -> list[Path]:
    """Makes the changes and returns the backups, which are private: settings often hold other tools' keys."""
    for change in changes:
        if _read(change.path) != change.old:
            raise Invalid(f"{change.path} changed meanwhile; run the command again")
    stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")
    backups = []
    Path(home.folder()).mkdir(0o700, parents=True, exist_ok=True)
    for change in changes:
        if change.old is not None and change.path in host.settings:
            backups.append(Path(home.folder(), "settings-backups", f"{stamp}-{host.name}-{change.path.name}"))
            _write(backups[-1], change.old)
        if change.new is not None:
            _write(change.path, change.new)
            continue
        change.path.unlink()
        if change.path.parent.name.startswith("agentmem"):
            shutil.rmtree(change.path.parent / "__pycache__", ignore_errors=True)
            with suppress(OSError):  # not empty yet
                change.path.parent.rmdir()
    return backups
