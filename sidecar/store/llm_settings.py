"""The LLM endpoint that an admin has saved. The environment, if it names one, comes first."""

import json

from sidecar.memory.values import Json, dumps
from sidecar.store.database import Tx


def load(tx: Tx) -> Json:
    rows = tx.all("SELECT value FROM server_settings WHERE name = 'llm'")
    return dict(json.loads(rows[0][0])) if rows else {}


def save(tx: Tx, values: Json) -> None:
    sql = "INSERT INTO server_settings VALUES ('llm', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    tx.run(sql, [dumps(values)])
