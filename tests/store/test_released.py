"""A program written against a release keeps working, and data stored by a release opens whole."""

import json
import sqlite3
from contextlib import closing

import pytest
from released import interface, sample
from released.databases import RECORD, folder_of, unpack
from support.client import Client

from sidecar.store.migrations import LATEST

FORMATS = [folder_of(number) for number in range(1, LATEST + 1)]
SEARCH = "POST P/search body:application/json"
HIT = "POST P/search reply:200:application/json[]"


@pytest.mark.sqlite_only
def test_the_released_interface_is_kept_and_additions_are_recorded(api):
    now = interface.describe(api.as_admin())
    assert interface.breaks(interface.released(), now) == []
    assert now == interface.released(), RECORD


@pytest.mark.parametrize(
    ("name", "change", "how"),
    [
        ("POST P/search", None, "is gone"),
        ("default tool search for read", None, "is gone"),
        ("command search.-q", None, "is gone"),
        ("setting.rate_limit", None, "is gone"),
        (f"{HIT}.snippet", None, "is gone"),
        (f"{HIT}.snippet", {"required": False}, "may now be absent"),
        (f"{HIT}.score", {"types": ["null", "number"]}, "has a new type"),
        (f"{SEARCH}.limit", {"maximum": 100}, "has a lower maximum"),
        (f"{SEARCH}.limit", {"default": 5}, "has another default"),
        (f"{SEARCH}.limit", {"required": True}, "is now required"),
        (f"{SEARCH}.query", {"types": ["array"]}, "takes fewer types"),
        (f"{SEARCH}.query", {"enum": ["a"]}, "takes fewer values"),
        (f"{SEARCH}.mode", {"required": True}, "is new and required"),
        (f"{SEARCH}.mode", {"types": ["string"]}, None),
        (f"{SEARCH}.limit", {"maximum": 5000}, None),
        (f"{HIT}.colour", {"required": True}, None),
    ],
)
def test_a_breaking_change_is_told_from_an_addition(name, change, how):
    changed = interface.released()
    if change:
        changed[name] = changed.get(name, {}) | change
    else:
        del changed[name]
    assert interface.breaks(interface.released(), changed) == ([f"{name} {how}"] if how else [])


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_released_database_reads_as_it_did_and_takes_more(new_server, engine, folder):
    server = unpack(folder, new_server(model=True, AGENTMEM_WORKER="false"), engine).start()
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    for answer in expected["answers"]:
        call = answer.pop("call")
        assert sample.as_far_as(sample.answer(server, expected["keys"], call), answer) == answer, call

    ada = Client(server, expected["keys"]["ada"], sample.PROJECT)
    assert ada.stats()["embeddings"]["missing"] == 0
    [waiting] = ada.jobs(status="queued")
    assert ada.update("standby", content="It moved again.")["version"] == 3
    server.restart(AGENTMEM_WORKER="true", AGENTMEM_EMBEDDING_MODEL="none")
    ada.finish(waiting["id"])


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_released_database_ends_with_the_schema_of_a_new_one(new_server, engine, folder):
    """This also fails if a released migration is edited, since only the new database would get the edit."""

    def schema(server):
        assert server.cli("projects").code == 0
        if engine:
            return engine.dump(server.env["AGENTMEM_DATABASE_URL"], "--schema-only").decode().splitlines()
        with closing(sqlite3.connect(server.db_path)) as db:
            return sorted(db.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL"))

    assert schema(unpack(folder, new_server(), engine)) == schema(new_server())
