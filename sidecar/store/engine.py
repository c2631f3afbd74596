"""Opens the database that the settings name."""

import asyncio

from sidecar.settings import Settings
from sidecar.store import sqlite_file
from sidecar.store.database import Database
from sidecar.store.sqlite import Sqlite


async def open_database(settings: Settings) -> Database:
    await asyncio.to_thread(sqlite_file.prepare, settings.db_path)
    return await Sqlite(settings.db_path).open()
