"""What `install` remembers about each file that it changes, so that `uninstall` can put it back exactly."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from sidecar.client import home


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Receipt:
    """The empty receipt stands for an installation that left none."""

    before: bytes | None = None  # the file without our entries, or None if there was no file
    after: str = ""  # the checksum of what we wrote
    created: tuple[str, ...] = ()  # the real paths of the file and its folders, if we made them


def _location(path: Path) -> Path:
    return Path(home.folder(), "installed", f"{checksum(os.fsencode(path))[:32]}.json")


def read(path: Path) -> Receipt:
    match home.read_json(str(_location(path))):
        case {"before": str() | None as before, "after": str(after), "created": list(created)}:
            return Receipt(None if before is None else before.encode("latin-1"), after, tuple(created))
    return Receipt()


def save(path: Path, receipt: Receipt) -> None:
    before = None if receipt.before is None else receipt.before.decode("latin-1")  # any bytes, as text
    fields = {"path": str(path), "before": before, "after": receipt.after, "created": receipt.created}
    home.write_private(str(_location(path)), json.dumps(fields), sync=True)


def remove(path: Path) -> None:
    _location(path).unlink(missing_ok=True)
