"""Opens the database that the settings name."""

import asyncio

from sidecar.errors import Invalid
from sidecar.settings import Settings
from sidecar.store.database import Database
from sidecar.store.sqlite import database_file
from sidecar.store.sqlite.engine import Sqlite


async def open_database(settings: Settings) -> Database:
    if settings.database_url:
        try:
            from sidecar.store.postgres.engine import Postgres
        except ImportError:
            raise Invalid("AGENTMEM_DATABASE_URL needs the postgres extra: pip install '.[postgres]'") from None
        return await Postgres(settings.database_url.get_secret_value()).open()
    await asyncio.to_thread(database_file.prepare, settings.db_path)
    return await Sqlite(settings.db_path).open()
