"""An LLM key that is saved in the console is of no use to someone who has only the database."""

import json
import stat
from contextlib import closing

import pytest
from released.databases import folder_of, unpack
from support.endpoint import Endpoint
from support.postgres import Postgres
from support.replies import ok, refused

KEY = "walrus-llm-key-0123456789"
SECRET = "a secret of sixteen or more characters"


@pytest.fixture
def llm():
    with closing(Endpoint()) as endpoint:
        yield endpoint


@pytest.fixture
def postgres():
    with closing(Postgres()) as running:
        yield running


def key_sent(server, llm):
    assert ok(server.admin.post("/v1/llm/test"))["error"] is None
    return llm.calls[-1].authorization


def test_the_releases_key_is_encrypted_and_still_used(new_server, engine, llm, tmp_path):
    server = unpack(folder_of(1), new_server(), engine)
    saved = json.dumps({"llm_api_url": llm.url, "llm_model": "scripted", "llm_api_key": KEY})
    server.query("DELETE FROM server_settings WHERE name = 'llm'")
    server.query("INSERT INTO server_settings (name, value) VALUES ('llm', ?)", saved)
    assert key_sent(server.start(AGENTMEM_WORKER="false"), llm) == f"Bearer {KEY}"
    if engine:
        assert KEY.encode() not in engine.dump(server.env["AGENTMEM_DATABASE_URL"])
    else:
        assert server.cli("backup", tmp_path / "copy.db").code == 0
        assert KEY.encode() not in (tmp_path / "copy.db").read_bytes()


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_after_a_move_to_postgres_a_replica_without_the_file_has_the_key(new_server, postgres, llm):
    old, url = new_server(), postgres.new_database().replace("postgres@", "postgres:a-password@")
    assert old.cli("set-llm", f"--url={llm.url}", "--model=scripted", f"--api-key={KEY}").code == 0
    assert old.cli("copy-to-postgres", AGENTMEM_DATABASE_URL=url).code == 0
    assert old.cli("get-llm", AGENTMEM_DATABASE_URL=url).json["has_key"]
    assert new_server(AGENTMEM_DATABASE_URL=url).cli("test-llm").code == 0
    assert llm.calls[-1].authorization == f"Bearer {KEY}"


@pytest.mark.sqlite_only
@pytest.mark.parametrize("damage", [b"", b"\xff"])
def test_a_damaged_secret_is_explained_and_encrypts_nothing(new_server, llm, damage):
    server, save = new_server(), ("set-llm", f"--url={llm.url}", "--model=scripted", f"--api-key={KEY}")
    assert server.cli(*save).code == 0
    server.db_path.with_name("secret.key").write_bytes(damage)
    assert "enter the key again" in server.cli("get-llm").json["key_error"]
    assert "secret.key is empty or cannot be read" in server.cli(*save).error


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_the_key_moves_to_a_secret_that_is_set_later_and_its_loss_is_explained(new_server, llm):
    server, settings = new_server().start(), {"url": llm.url, "model": "scripted"}
    ok(server.admin.request("PUT", "/v1/llm", settings | {"api_key": KEY}))
    assert KEY.encode() not in server.on_disk()
    file = server.db_path.with_name("secret.key")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    server.restart(AGENTMEM_SECRET_KEY=SECRET)
    file.unlink()
    assert key_sent(server, llm) == f"Bearer {KEY}"

    server.restart(AGENTMEM_SECRET_KEY=f"not {SECRET}")
    shown = ok(server.admin.request("GET", "/v1/llm"))
    assert (shown["has_key"], "AGENTMEM_SECRET_KEY" in shown["key_error"]) == (False, True)
    assert "AGENTMEM_SECRET_KEY" in server.admin.post("/v1/llm/test").text
    refused(server.admin.request("PUT", "/v1/llm", settings), 400, "enter the key again")
    ok(server.admin.request("PUT", "/v1/llm", settings | {"api_key": "another"}))
    assert key_sent(server, llm) == "Bearer another"
