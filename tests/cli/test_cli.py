"""The command line, on the database and as a client of a server."""

import json
import socket

import pytest
from support.replies import TIME, ids
from support.samples import REQUIRED, item

from sidecar import __version__


@pytest.mark.sqlite_only
@pytest.mark.cold_start
@pytest.mark.slow
def test_the_main_commands_work_with_no_server_and_no_settings(new_server):
    machine = new_server()

    def run(*args):
        return machine.cli(*args, AGENTMEM_DB_PATH=None)

    stored = run("--user", "demo", "store", "--type", "event", json.dumps(REQUIRED["event"] | {"title": "温室"}))
    found = run("search", "-u", "demo", "-q", "温室", "-l", "1")
    assert ids(found.json) == [stored.json["id"]]
    assert "温室" in found.out
    assert stored.err == found.err == ""
    assert "| decision | 温室" in run("session", "--project=demo").text
    assert (machine.home / ".agentmem" / "memory.db").exists()


def test_the_cli_and_a_running_server_see_each_others_writes(api):
    api.store(id="rest", content="walrus")
    assert ids(api.search("walrus")) == ["rest"]
    data = json.dumps(REQUIRED["event"] | {"id": "cli", "content": "walrus"})
    assert api.server.cli("store", "-t", "events", data, f"--user={api.project}").json["id"] == "cli"
    assert set(ids(api.search("walrus"))) == {"rest", "cli"}
    assert api.server.cli(f"--project={api.project}", "recall", "--type=events").json == api.recall()


@pytest.mark.sqlite_only
def test_a_running_server_embeds_what_the_cli_wrote_and_the_cli_searches_by_meaning(hybrid):
    hybrid.store(content="Lunch is served at noon")
    data = json.dumps(REQUIRED["event"] | {"content": "The standby database lives in Oslo"})
    id = hybrid.server.cli("store", "-u", hybrid.project, "-t", "event", data).json["id"]
    hybrid.settle()
    query = "where is the failover replica"
    assert ids(hybrid.search(query))[0] == id
    assert ids(hybrid.server.cli("search", "-u", hybrid.project, "-q", query).json)[0] == id


@pytest.fixture(params=["local", "remote"])
def cli(request, api):
    """The CLI on the project of `api`, either way."""
    if request.param == "remote":
        return api.cli
    return lambda *args, **options: api.server.cli("-u", api.project, *args, **options)


@pytest.mark.sqlite_only
def test_state_is_read_without_words_and_set_with_them(api, cli):
    assert TIME.fullmatch(cli("state", "Ship", "the", "soufflé").json["updated_at"])
    assert api.state()["content"] == "Ship the soufflé"
    assert cli("state").json == api.state()


@pytest.mark.sqlite_only
def test_reading_commands_print_what_rest_replies(api, cli):
    api.batch([item(type=type, title=f"{type} walrus") for type in ("decision", "finding", "finding")])
    api.batch([item("lesson", id="l", content="walrus"), item("entity", id="a/b c", content="walrus")])
    recalled = cli("recall", "--type=events", '--filters={"event_type":"finding"}', "--limit=1").json
    assert recalled == api.recall(limit=1, event_type="finding")
    assert set(ids(cli("search", "--query=walrus", "--types=lessons,entities").json)) == {"l", "a/b c"}
    assert cli("session").text.strip() == api.compact_briefing().strip()
    assert cli("session", "--format=json").json == api.briefing()


def test_other_operations_are_commands_too(api, cli):
    api.store(id="a/b c")
    assert cli("get", "a/b c").json == api.get("a/b c")
    assert cli("forget", "a/b c").code == 0
    assert api.recall() == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.sqlite_only
def test_stdin_is_understood_in_any_encoding_a_shell_sends(api, encoding):
    text = json.dumps(REQUIRED["event"] | {"content": "Zoë 温室 🌱"}, ensure_ascii=False, indent=1)
    stdin = (text + "\n").replace("\n", "\r\n").encode(encoding)
    assert api.get(api.cli("store", "--type=event", stdin=stdin).json["id"])["content"] == "Zoë 温室 🌱"


@pytest.mark.sqlite_only
def test_output_is_utf8_under_a_windows_code_page(api):
    api.set_state("温室 🌱")
    assert api.server.cli("state", "-u", api.project, PYTHONIOENCODING="cp1252").json["content"] == "温室 🌱"


@pytest.mark.parametrize(
    ("args", "naming"),
    [
        (["store", "--type=event", "{not json"], "JSON"),
        (["store", "--type=event", '{"type": "x", "content": "x"}'], "title"),
        (["recall", "--type=memos"], "lesson"),
        (["recall", "--type=events", "--limit=many"], "limit"),
        (["search"], "query"),
        (["search", "--colour"], "colour"),
        (["memorise"], "memorise"),
    ],
    ids=str,
)
@pytest.mark.sqlite_only
def test_a_mistake_is_an_error_on_stderr_and_the_process_exits(api, args, naming):
    assert naming in api.server.cli("-u", api.project, *args).error


@pytest.mark.sqlite_only
def test_a_missing_project_names_the_flag(api):
    assert "--project" in api.server.cli("state").error


@pytest.mark.sqlite_only
def test_a_bad_setting_is_named(new_server):
    assert "AGENTMEM_PORT" in new_server(AGENTMEM_PORT="high").cli("serve").error


@pytest.mark.sqlite_only
def test_a_remote_client_is_bound_by_its_key_and_makes_no_database(api):
    reader = api.server.client(role="read")
    assert "write" in reader.cli("state", "busy").error
    assert "key" in api.using(key="am_0_0").cli("state").error
    assert not list(api.server.home.rglob("*.db"))


@pytest.mark.sqlite_only
def test_an_unreachable_server_is_named(new_server):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        assert url in new_server(AGENTMEM_URL=url, AGENTMEM_API_KEY="am_0_0").cli("state", "-u", "demo").error


@pytest.mark.sqlite_only
def test_settings_come_from_the_environment_then_the_env_file_and_secrets_from_files(api, new_server):
    other = api.server.client()
    api.set_state("from the file")
    other.set_state("from the environment")
    machine = new_server()
    (machine.home / "key").write_text(api.key + "\n")
    (machine.home / ".agentmem").mkdir()
    (machine.home / ".agentmem" / ".env").write_text(f"AGENTMEM_URL={api.server.url}\nAGENTMEM_PROJECT={api.project}\n")
    machine.env["AGENTMEM_API_KEY_FILE"] = str(machine.home / "key")
    assert machine.cli("state").json["content"] == "from the file"
    assert machine.cli("state", AGENTMEM_PROJECT=other.project).json["content"] == "from the environment"


@pytest.mark.sqlite_only
def test_version_is_printed_without_making_a_database(new_server):
    machine = new_server()
    assert __version__ in machine.cli("version").text
    assert not machine.db_path.exists()


@pytest.mark.sqlite_only
def test_a_console_link_is_not_made_on_a_database_that_nothing_serves(new_server):
    machine = new_server()
    assert "AGENTMEM_URL" in machine.cli("console").error
    assert not machine.db_path.exists()


@pytest.mark.sqlite_only
def test_an_llm_test_that_fails_is_an_error(api):
    assert "no LLM is set" in api.server.cli("test-llm").error
