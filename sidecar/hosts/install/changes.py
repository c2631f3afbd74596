"""Works out what a host's files should hold, then writes them."""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sidecar.client import home
from sidecar.errors import Invalid
from sidecar.files import replacing, rewrite
from sidecar.hosts.install import receipts
from sidecar.hosts.install.document import Document
from sidecar.hosts.install.entries import Entry
from sidecar.hosts.install.receipts import Receipt
from sidecar.hosts.install.table import Host

_BOM = "\ufeff"


@dataclass(frozen=True)
class Change:
    path: Path
    old: bytes | None
    new: bytes | None  # None deletes the file
    receipt: Receipt | None = None  # None when uninstalling
    notes: Sequence[str] = ()


class _Text:
    """A file's text with LF line ends, and the way back to its own encoding and line ends."""

    def __init__(self, content: bytes | None) -> None:
        content = content or b""
        self._encoding = json.detect_encoding(content).removesuffix("-sig")
        if self._encoding in ("utf-16", "utf-32"):
            self._encoding += "-le" if content.startswith(b"\xff\xfe") else "-be"
        # Bytes that are not UTF-8, as in a comment saved in Windows-1252, pass through unchanged.
        self._errors = "surrogateescape" if self._encoding == "utf-8" else "surrogatepass"
        raw = content.decode(self._encoding, self._errors)
        self._bom = _BOM * raw.startswith(_BOM)
        self._line_end = "\r\n" if raw.count("\r\n") == raw.count("\n") > 0 else "\n"  # mixed ends stay as they are
        self.text = raw.removeprefix(_BOM).replace(self._line_end, "\n")

    def encode(self, text: str) -> bytes:
        return (self._bom + text.replace("\n", self._line_end)).encode(self._encoding, self._errors)


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _added(path: Path, old: bytes | None, entries: Sequence[Entry]) -> bytes:
    source = _Text(old)
    document = Document(source.text, path.suffix)
    for entry in entries:
        entry.add(document)
    return source.encode(document.text)


def _removed(path: Path, old: bytes | None, entries: Sequence[Entry], receipt: Receipt) -> Change:
    if old is None:
        return Change(path, None, None)
    source = _Text(old)
    document = Document(source.text, path.suffix, _Text(receipt.before).text)
    for entry in reversed(entries):
        entry.remove(document)
    notes = list(dict.fromkeys(document.notes))
    if document.text == source.text:
        return Change(path, old, old)
    if receipt.before is not None and receipts.checksum(old) == receipt.after:
        return Change(path, old, receipt.before, notes=notes)
    is_linked = path.stat().st_nlink > 1 or (path.is_symlink() and str(path.resolve()) not in receipt.created)
    if receipt.before is None and document.text.strip() in ("", "{}") and not is_linked:
        return Change(path, old, None, notes=notes)
    return Change(path, old, source.encode(document.text), notes=notes)


def _change(host: Host, path: Path, remove: bool) -> Change:
    old, receipt, entries = _read(path), receipts.read(path), host.settings.get(path)
    if remove:
        return _removed(path, old, entries, receipt) if entries else Change(path, old, None)
    new = _added(path, old, entries) if entries else host.files[path].encode()
    if new == old:
        return Change(path, old, new)
    before = _removed(path, old, entries, receipt).new if entries else None
    missing = [str(each) for each in (path.resolve(), *path.resolve().parents) if not each.exists()]
    return Change(path, old, new, Receipt(before, receipts.checksum(new), tuple(sorted({*receipt.created, *missing}))))


def _writable(path: Path) -> bool:
    path = path.resolve()
    folder = next(parent for parent in path.parents if parent.exists())
    return os.access(folder, os.W_OK) and (not path.exists() or os.access(path, os.W_OK))


def plan(host: Host, *, remove: bool = False) -> list[Change]:
    """Every change that the host needs, or Invalid if any one of them cannot be made."""
    changes = []
    for path in [*host.files, *host.settings]:
        try:
            change = _change(host, path, remove)
            if change.new != change.old and not _writable(path):
                raise ValueError("it is read-only")
        except (ValueError, OSError, RecursionError) as error:
            raise Invalid(f"{path} was left alone: {getattr(error, 'strerror', error)}") from None
        if change.new != change.old:
            changes.append(change)
    return changes


def _back_up(host: Host, path: Path, content: bytes) -> Path:
    stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")
    backup = Path(home.folder(), "settings-backups", f"{stamp}-{host.name}-{path.name}")
    backup.parent.mkdir(0o700, exist_ok=True)
    with replacing(backup) as file:
        file.write(content)
    return backup


def _delete(path: Path, created: set[str]) -> None:
    (path.resolve() if str(path.resolve()) in created else path).unlink()
    if path.parent.name.startswith("agentmem"):
        shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)
        created.add(str(path.parent))


def apply(host: Host, changes: Sequence[Change]) -> list[Path]:
    """Makes the changes and returns the backups, which are private: settings often hold other tools' keys."""
    for change in changes:
        if _read(change.path) != change.old:
            raise Invalid(f"{change.path} changed meanwhile; run the command again")
    backups = []
    created: set[str] = set()
    Path(home.folder()).mkdir(0o700, parents=True, exist_ok=True)
    for change in changes:
        if change.old is not None:
            backups.append(_back_up(host, change.path, change.old))
        if change.receipt:
            receipts.save(change.path, change.receipt)
        else:
            created.update(receipts.read(change.path).created)
        if change.new is None:
            _delete(change.path, created)
        else:
            change.path.resolve().parent.mkdir(parents=True, exist_ok=True)
            rewrite(change.path, change.new)
        if not change.receipt:
            receipts.remove(change.path)
    for folder in sorted(created, reverse=True):
        with suppress(OSError):  # it holds something else by now
            os.rmdir(folder)
    return backups
