"""An LLM key that is saved in the console is of no use to someone who has only the database."""

import json
import stat
from contextlib import closing

import pytest
from released.databases import folder_of, unpack
from support.endpoint import Endpoint
from support.replies import ok, refused

KEY = "walrus-llm-key-0123456789"
SECRET = "a secret of sixteen or more characters"


@pytest.fixture
def llm():
    with closing(Endpoint()) as endpoint:
        yield endpoint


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
