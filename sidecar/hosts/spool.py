"""A disk queue of captures to send, with one file per hook call, and each host's status for `doctor`.

There are no locks, since a host may kill a hook at any moment. A hook claims a file by renaming it to end in the
current time, and the claim expires after `_CLAIM_SECONDS`. The server ignores duplicate events.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress

from sidecar.client import home
from sidecar.client.home import Json

MOST_FILES = 2000
MOST_BYTES = 8 * 2**20
_CLAIM_SECONDS = 10
_FREE = "json"
# Windows refuses to move or delete a file that another program has open. Its claim then expires, and it is tried again.
_GONE_OR_OPEN = (FileNotFoundError, PermissionError)


def add(host: str, entry: Json) -> str:
    """Saves an entry, already claimed, and returns its path."""
    path = os.path.join(_folder(), f"{time.time_ns():020}{os.urandom(3).hex()}.{host}.{int(time.time())}")
    home.write_private(path, json.dumps(entry))
    return path


def claim(url: str | None) -> Iterator[tuple[str, Json]]:
    """Claims, oldest first and one at a time, the entries that were meant for this server."""
    for path in _unclaimed():
        try:
            if (entry := _read(path)) and entry.get("url") != url:
                continue
            os.replace(path, claimed := _ending(path, str(int(time.time()))))
        except OSError:  # another hook was quicker, or another program has it open
            continue
        if entry:
            yield claimed, entry
        else:
            drop(claimed)


def _read(path: str) -> Json:
    """Empty if the entry is damaged. One that cannot be opened raises, since it may be good."""
    try:
        entry = json.loads(home.read_text(path))
    except ValueError:
        return {}
    return entry if isinstance(entry, dict) else {}


def release(path: str) -> None:
    with suppress(*_GONE_OR_OPEN):
        os.replace(path, _ending(path, _FREE))


def remove(path: str) -> None:
    with suppress(*_GONE_OR_OPEN):
        os.unlink(path)


def drop(path: str) -> None:
    """Deletes an entry that was not delivered, and adds it to its host's count of lost events."""
    with suppress(*_GONE_OR_OPEN):
        os.unlink(path)
        count_lost(os.path.basename(path).split(".")[1])


def count_lost(host: str) -> None:
    _set_status(host, dropped=status(host)["dropped"] + 1)


def trim() -> None:
    """Drops the oldest entries beyond `MOST_FILES` or `MOST_BYTES`."""
    size = 0
    for count, path in enumerate(reversed(_unclaimed()), 1):
        with suppress(*_GONE_OR_OPEN):
            size += os.path.getsize(path)
        if count > MOST_FILES or size > MOST_BYTES:
            drop(path)


def waiting() -> int:
    """How many hook calls await delivery."""
    return len(_unclaimed())


def status(host: str) -> Json:
    return {"last_ok": None, "last_error": None, "last_error_at": None, "dropped": 0} | home.read_json(_status(host))


def note(host: str, error: str | None, *, captured: bool = False) -> None:
    """Records how a host's latest hook call ended."""
    if captured:
        _set_status(host, last_capture=time.time())
    if error:
        _set_status(host, last_error=error, last_error_at=time.time())
    else:
        _set_status(host, last_error=None, last_ok=time.time())


def _set_status(host: str, **changes: object) -> None:
    home.write_private(_status(host), json.dumps(status(host) | changes))


def _status(host: str) -> str:
    return os.path.join(home.folder(), "status", f"{host}.json")


def _folder() -> str:
    return os.path.join(home.folder(), "spool")


def _ending(path: str, state: str) -> str:
    return f"{path.rpartition('.')[0]}.{state}"


def _unclaimed() -> list[str]:
    folder, now = _folder(), time.time()

    def is_free(name: str) -> bool:
        state = [*name.split("."), "", ""][2]
        return state == _FREE or (state.isdecimal() and abs(now - int(state)) > _CLAIM_SECONDS)

    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if is_free(name)]
    except (FileNotFoundError, NotADirectoryError):
        return []
