"""What the database knows about the server itself."""

import json
import secrets

from sidecar.store.database import Tx
from sidecar.text.values import Json, dumps


def saved_llm(tx: Tx) -> Json:
    """The endpoint that an admin has saved. The environment, if it names one, comes first."""
    rows = tx.all("SELECT value FROM server_settings WHERE name = 'llm'")
    return dict(json.loads(rows[0][0])) if rows else {}


def save_llm(tx: Tx, values: Json) -> None:
    sql = "INSERT INTO server_settings VALUES ('llm', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    tx.run(sql, [dumps(values)])


def identity(tx: Tx) -> str:
    """Tells this database's backups from another's. It is made on first use."""
    tx.run("INSERT INTO server_settings VALUES ('identity', ?) ON CONFLICT DO NOTHING", [secrets.token_hex(4)])
    return str(tx.all("SELECT value FROM server_settings WHERE name = 'identity'")[0][0])
