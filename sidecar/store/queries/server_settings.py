"""What the database knows about the server itself."""

import json
import secrets

from sidecar.store.database import Tx
from sidecar.text.values import Json, dumps


def saved_llm(tx: Tx) -> Json:
    """The LLM settings that an admin has saved. Settings in the environment take precedence over them."""
    rows = tx.all("SELECT value FROM server_settings WHERE name = 'llm'")
    return dict(json.loads(rows[0][0])) if rows else {}


def save_llm(tx: Tx, values: Json) -> None:
    sql = "INSERT INTO server_settings VALUES ('llm', ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    tx.run(sql, [dumps(values)])


def identity(tx: Tx) -> str:
    """A random id, created on first use, that distinguishes this database's backups from another's."""
    tx.run("INSERT INTO server_settings VALUES ('identity', ?) ON CONFLICT DO NOTHING", [secrets.token_hex(4)])
    return str(tx.all("SELECT value FROM server_settings WHERE name = 'identity'")[0][0])


def wants_recheck(tx: Tx) -> bool:
    return bool(tx.all("SELECT 1 FROM server_settings WHERE name = 'recheck'"))


def take_recheck(tx: Tx) -> bool:
    """Clear the request that an upgrade left. If several workers try, only one gets True."""
    return bool(tx.run("DELETE FROM server_settings WHERE name = 'recheck'"))
