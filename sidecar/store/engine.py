"""Opens the database that the settings name."""

import asyncio

from sidecar.memory.errors import Invalid
from sidecar.settings import Settings
from sidecar.store import sqlite_file
from sidecar.store.database import Database
from sidecar.store.sqlite import Sqlite


async def open_database(settings: Settings) -> Database:
    if settings.database_url:
        try:
            from sidecar.store.postgres import Postgres
        except ImportError:
            raise Invalid("AGENTMEM_DATABASE_URL needs the postgres extra: pip install '.[postgres]'") from None
        return await Postgres(settings.database_url.get_secret_value()).open()
    await asyncio.to_thread(sqlite_file.prepare, settings.db_path)
    return await Sqlite(settings.db_path).open()
