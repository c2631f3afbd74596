"""The steps that bring a database from one format to the next. docs/migrations.md says how to add one."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module
from importlib.resources import files
from typing import Literal, Protocol

from sidecar.errors import Problem, Unavailable
from sidecar.store.database import Tx

Engine = Literal["sqlite", "postgres"]

# How long an upgrade waits for other processes to close the database: enough for a command to finish.
WAIT_SECONDS = 5

_FILE_NAME = re.compile(r"(?P<format>\d{4})_\w+\.(?:(?:(?P<engine>sqlite|postgres)\.)?sql|py)")
_TYPES: dict[Engine, dict[str, str]] = {
    "sqlite": {"{serial}": "INTEGER PRIMARY KEY AUTOINCREMENT", "{blob}": "BLOB", "{bytewise}": "TEXT"},
    "postgres": {"{serial}": "BIGSERIAL PRIMARY KEY", "{blob}": "BYTEA", "{bytewise}": 'TEXT COLLATE "C"'},
}


class MigrationTx(Tx, Protocol):
    """The transaction that a migration step runs in."""

    @property
    def engine(self) -> Engine: ...

    def script(self, sql: str) -> None:
        """Run any number of statements as they are written, with no placeholders."""


@dataclass(frozen=True)
class _Step:
    file: str
    format: int
    engine: str | None  # None for both

    def run(self, tx: MigrationTx) -> None:
        if self.file.endswith(".py"):
            import_module(f"{__name__}.{self.file.removesuffix('.py')}").upgrade(tx)
            return
        sql = (files(__name__) / self.file).read_text(encoding="utf-8")
        if self.format == 1:  # It was released with these braces doubled, and a released file never changes.
            sql = sql.replace("'{{}}'", "'{}'")
        for name, column_type in _TYPES[tx.engine].items():
            sql = sql.replace(name, column_type)
        tx.script(sql)


def _find_steps() -> list[_Step]:
    steps = []
    for name in sorted(file.name for file in files(__name__).iterdir()):
        if match := _FILE_NAME.fullmatch(name):
            steps.append(_Step(name, int(match["format"]), match["engine"]))
        elif name[0].isdigit() and name.endswith((".sql", ".py")):  # Skipping it would leave the format incomplete.
            raise ValueError(f"the migration {name} must be named NNNN_name.sql, .sqlite.sql, .postgres.sql or .py")
    return steps


_STEPS = _find_steps()
LATEST = _STEPS[-1].format


def _steps_after(version: int, engine: Engine) -> list[_Step]:
    return [step for step in _STEPS if step.format > version and step.engine in (None, engine)]


def create(tx: MigrationTx) -> None:
    """Build the latest format from nothing, inside the caller's transaction."""
    for step in _steps_after(0, tx.engine):
        step.run(tx)


def upgrade(tx: MigrationTx, version: int, readable_errors: Callable[[], AbstractContextManager[None]]) -> None:
    """Go from `version` to the latest format, inside the caller's transaction.

    `readable_errors` is the engine's, so that a full disk is reported as that and not as a faulty step.
    """
    for step in _steps_after(version, tx.engine):
        try:
            with readable_errors():
                step.run(tx)
        except Problem as problem:
            raise problem.within(f"the upgrade from format {version} was undone at {step.file}") from problem
        except Exception as error:
            # SQLite's messages name only tables and columns. Any other might quote a memory.
            cause = error if isinstance(error, sqlite3.Error) else type(error).__name__
            raise Unavailable(
                f"the upgrade from format {version} failed in {step.file} ({cause}). Nothing was changed, "
                "so the previous version of agentmem can still be used until the cause is fixed."
            ) from error


def refuse_newer(version: int, where: object) -> None:
    if version > LATEST:
        raise Unavailable(
            f"{where} was written by a newer agentmem (format {version}; this one reads up to {LATEST}). "
            "Upgrade agentmem. Nothing was changed.",
            retry_after=60,
        )


def require_latest(version: int, where: object) -> None:
    """For a database that is already open: a restore or another process's upgrade may have changed its format."""
    refuse_newer(version, where)
    if version < LATEST:
        raise Unavailable(
            f"{where} was put back to format {version} while in use, and this agentmem needs {LATEST}. "
            "Stop every server and worker, then start them again to upgrade it.",
            retry_after=60,
        )


def in_use(where: object, by: str) -> Unavailable:
    return Unavailable(
        f"{where} is in an older format than this agentmem needs, and is in use by {by}. "
        "Changing the format would break an older agentmem that is still running: stop the server and its workers "
        "first, then try again. Nothing was changed."
    )
