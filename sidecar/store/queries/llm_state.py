"""What calls have shown about the LLM: its health, and the parameters that it takes. `llm` is the id of a Chat."""

import json
from typing import NamedTuple

from sidecar.dates import time
from sidecar.replies import LlmState
from sidecar.store.database import Tx
from sidecar.text.values import Json, dumps


class Health(NamedTuple):
    state: LlmState = "unknown"
    error: str | None = None
    since: int | None = None
    checked_at: int | None = None


def _read(tx: Tx, name: str, llm: str) -> Json:
    """What was saved about another LLM, before the settings changed, does not count."""
    rows = tx.all("SELECT value FROM server_settings WHERE name = ?", [name])
    return dict(json.loads(rows[0][0]).get(llm, {})) if rows else {}


def _write(tx: Tx, name: str, llm: str, value: Json) -> None:
    sql = "INSERT INTO server_settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    tx.run(sql, [name, dumps({llm: value})])


def health(tx: Tx, llm: str | None) -> Health:
    return Health(**_read(tx, "llm_health", llm)) if llm else Health("off")


def report(tx: Tx, llm: str, state: LlmState, error: str | None) -> None:
    before, now = health(tx, llm), time.now()
    if (before.state, state) != ("failing", "slow"):  # only an answer ends an outage
        since = min(before.since or now, now) if before.state == state else now
        _write(tx, "llm_health", llm, Health(state, error, since, now)._asdict())


def dialect(tx: Tx, llm: str) -> Json:
    return _read(tx, "llm_dialect", llm)


def save_dialect(tx: Tx, llm: str, values: Json) -> None:
    _write(tx, "llm_dialect", llm, values)


def forget(tx: Tx) -> None:
    tx.run("DELETE FROM server_settings WHERE name IN ('llm_health', 'llm_dialect')")
