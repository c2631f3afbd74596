"""The audit log: who changed keys and policies, or acted on data in bulk. It never holds a memory's text."""

import json
from typing import NamedTuple

from sidecar.dates import time
from sidecar.memory.caller import Caller
from sidecar.store.database import Tx
from sidecar.text.values import Json, dumps


class Entry(NamedTuple):
    seq: int
    at: int
    project: str
    action: str
    key_id: str
    owner: str
    detail: Json

    @property
    def opens_private_of(self) -> str | None:
        """The person in whose name someone else made a key, and so had its secret.

        A first invitation does not count: whoever redeems it is the first and only one to hold that name.
        """
        person = str(self.detail.get("owner", "")) if self.action == "key_create" else ""
        is_anothers = person not in ("", self.owner, f"key:{self.detail.get('id')}")
        return person if is_anothers and not self.detail.get("first_invitation") else None


def record(tx: Tx, project: str, caller: Caller, action: str, detail: Json) -> None:
    tx.run(
        "INSERT INTO audit (at, project, action, key_id, owner, detail) VALUES (?, ?, ?, ?, ?, ?)",
        [time.now(), project, action, caller.key_id, caller.owner, dumps(detail)],
    )


def _matching(equal: dict[str, str | None]) -> tuple[str, list[str]]:
    given = {column: value for column, value in equal.items() if value is not None}
    return "".join(f" AND {column} = ?" for column in given), list(given.values())


def newest(tx: Tx, limit: int, before: int | None, **equal: str | None) -> list[Entry]:
    where, params = _matching(equal)
    rows = tx.all(
        f"SELECT {', '.join(Entry._fields)} FROM audit WHERE seq < ?{where} ORDER BY seq DESC LIMIT ?",
        [before or time.FOREVER, *params, limit],
    )
    return [Entry._make([*columns, json.loads(detail)]) for *columns, detail in rows]


def count(tx: Tx, **equal: str | None) -> int:
    where, params = _matching(equal)
    return int(tx.all(f"SELECT COUNT(*) FROM audit WHERE seq > 0{where}", params)[0][0])


def key_makers(tx: Tx) -> dict[str, str]:
    """For each key that one owner made in another's name, the maker."""
    made = newest(tx, 2**31, None, action="key_create")
    return {each.detail["id"]: each.owner for each in made if each.opens_private_of}
