"""What this machine remembers of syncing a clone with a project. Hooks import this."""

import json
import os
import time
import zlib

from sidecar.client import home
from sidecar.client.home import Json
from sidecar.client.repository import Repo


class Status:
    """Hooks write the file `wanted`, and the process that holds `lock` writes `done`."""

    def __init__(self, repo: Repo, url: str | None, project: str) -> None:
        name = json.dumps([repo.common_dir, url, project]).encode()
        self._stem = os.path.join(home.folder(), "sync", f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}")
        self.lock = f"{self._stem}.lock"

    def wanted(self) -> Json:
        return home.read_json(f"{self._stem}.wanted")

    def want(self, refs: str) -> None:
        request = {"refs": refs, "request": os.urandom(8).hex(), "at": time.time()}
        home.write_private(f"{self._stem}.wanted", json.dumps(request))

    def done(self) -> Json:
        return home.read_json(f"{self._stem}.done")

    def note(self, **changes: object) -> None:
        home.write_private(f"{self._stem}.done", json.dumps(self.done() | changes))
