"""Captures on their way to the server, one file a hook call, and each host's status for `doctor`.

There are no locks, since a host may kill a hook at any moment. A hook claims a file by renaming it to end in the
time; a claim that is not settled soon lapses. The server ignores an event that reaches it twice.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress

from sidecar.hosts import config
from sidecar.hosts.config import Json

MOST_FILES = 2000
MOST_BYTES = 8 * 2**20
_CLAIM_SECONDS = 10
_FREE = "json"


def add(host: str, entry: Json) -> str:
    """Saves an entry, already claimed, and returns its path."""
    path = os.path.join(_folder(), f"{time.time_ns():020}{os.urandom(3).hex()}.{host}.{int(time.time())}")
    config.write_private(path, json.dumps(entry))
    return path


def claim(url: str | None) -> Iterator[tuple[str, Json]]:
    """Claims, oldest first and one at a time, the entries that were meant for this server."""
    for path in _unclaimed():
        entry = config.read_json(path)
        if entry and entry.get("url") != url:
            continue
        try:
            os.rename(path, claimed := _ending(path, str(int(time.time()))))
        except OSError:  # another hook was quicker
            continue
        if entry:
            yield claimed, entry
        else:
            drop(claimed)


def release(path: str) -> None:
    with suppress(FileNotFoundError):
        os.rename(path, _ending(path, _FREE))


def remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def drop(path: str) -> None:
    """Gives an entry up, and counts it against its host."""
    with suppress(FileNotFoundError):
        os.unlink(path)
        count_lost(os.path.basename(path).split(".")[1])


def count_lost(host: str) -> None:
    _set_status(host, dropped=status(host)["dropped"] + 1)


def trim() -> None:
    """Drops the oldest entries that are beyond the bounds."""
    size = 0
    for count, path in enumerate(reversed(_unclaimed()), 1):
        with suppress(FileNotFoundError):
            size += os.path.getsize(path)
        if count > MOST_FILES or size > MOST_BYTES:
            drop(path)


def waiting() -> int:
    """How many hook calls await delivery."""
    return len(_unclaimed())


def status(host: str) -> Json:
    return {"last_ok": None, "last_error": None, "last_error_at": None, "dropped": 0} | config.read_json(_status(host))


def note(host: str, error: str | None, *, captured: bool = False) -> None:
    """Records how a host's latest hook call ended."""
    if captured:
        _set_status(host, last_capture=time.time())
    if error:
        _set_status(host, last_error=error, last_error_at=time.time())
    else:
        _set_status(host, last_error=None, last_ok=time.time())


def _set_status(host: str, **changes: object) -> None:
    config.write_private(_status(host), json.dumps(status(host) | changes))


def _status(host: str) -> str:
    return os.path.join(config.folder(), "status", f"{host}.json")


def _folder() -> str:
    return os.path.join(config.folder(), "spool")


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
