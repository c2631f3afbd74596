"""Commands, hooks, `install` and `doctor` agree on the server, the key and the project."""

import gzip
import json
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import launcher
from support.files import CHECKOUT
from support.replies import Run
from support.samples import fresh_name
from support.workstation import Workstation, prompt

from sidecar import settings
from sidecar.client.resolver import find_server

pytestmark = pytest.mark.sqlite_only

NOTE = '{"type": "decision", "title": "Ledger", "content": "The ledger moves on Friday"}'
STORE = ("store", "-t", "event")


@dataclass
class Machine:
    """A fresh home, and a repository whose remote names the project of `desk.api`."""

    desk: Workstation

    @property
    def folder(self) -> Path:
        return self.desk.home / ".agentmem"

    def run(self, *arguments: str, **env: str) -> Run:
        given = self.desk.env | {"AGENTMEM_EMBEDDING_MODEL": "none"} | env
        code, out, err = launcher.run(*arguments, env=given, cwd=self.desk.repo)
        return Run(code, out.decode(), err.decode())

    def install(self) -> None:
        api = self.desk.api
        assert self.run("install", "--host=codex", f"--url={api.server.url}", f"--key={api.key}").json

    def checks(self, **env: str) -> dict[str, dict[str, str]]:
        return {check["check"]: check for check in json.loads(self.run("doctor", **env).out)["checks"]}


@pytest.fixture
def api(plain_server):
    """A client whose key covers two projects."""
    project = f"acme-{fresh_name().lower()}"
    return plain_server.client(project).using(key=plain_server.key(project, fresh_name()))


@pytest.fixture
def machine(api, tmp_path):
    made = Machine(Workstation(api, tmp_path))
    (made.folder / "client.json").unlink()
    made.desk.repo = made.desk.clone("shop", f"git@example.com:{api.project.replace('-', '/', 1)}.git")
    return made


def test_a_failed_command_makes_no_database_so_later_ones_reach_the_server(machine, api):
    assert "--project" in machine.run("search", "-q", "x").error
    assert machine.run("get", "missing", "-u", api.project).error
    assert machine.run("forget", "missing", "-u", api.project).error
    assert machine.run(*STORE, "-u", api.project, '{"importance": "very"}').error
    assert machine.run("search", "-q", "x", "-u", api.project).json == []
    assert machine.run("undo", "--session=s", "--dry-run", "-u", api.project).json["removed"] == []
    assert list(machine.folder.iterdir()) == []

    machine.install()
    stored = machine.run(*STORE, "-u", api.project, NOTE).json
    assert api.get(stored["id"])["content"] == "The ledger moves on Friday"
    assert "commands" not in machine.checks()


def test_doctor_reports_a_local_database_that_the_server_does_not_use(machine, api):
    assert machine.run(*STORE, "-u", api.project, NOTE).json
    assert len(machine.run("recall", "-t", "event", "-u", api.project).json) == 1
    machine.install()
    split = machine.checks()["commands"]
    assert (split["status"], machine.run("doctor").code) == ("error", 1)
    assert str(machine.folder / "memory.db") in split["detail"]
    assert machine.checks(AGENTMEM_DB_PATH=str(machine.folder / "memory.db"))["commands"]["status"] == "warning"
    assert "commands" not in machine.checks(AGENTMEM_DB_PATH=str(api.server.db_path))

    assert f"AGENTMEM_URL={api.server.url}" in split["fix"]
    (machine.folder / ".env").write_text(f"AGENTMEM_URL={api.server.url}\n")
    assert machine.run("doctor").json["ok"]


def test_with_only_a_url_and_a_key_all_choose_the_project_of_the_remote(machine, api):
    env = {"AGENTMEM_URL": api.server.url, "AGENTMEM_API_KEY": api.key}
    stored = api.store(content="The ledger moves on Friday")
    machine.desk.hook("codex", prompt("Where is the invoice template?"), **env)
    assert machine.desk.captured("codex") == ["Where is the invoice template?"]
    assert machine.run("search", "-q", "ledger", **env).json[0]["id"] == stored["id"]
    assert machine.run("status", **env).json["project"] == api.project
    checks = machine.checks(**env)
    assert checks["project"]["detail"].startswith(api.project)
    assert [checks[name]["source"] for name in ("server", "key", "project")] == [
        "AGENTMEM_URL in the environment",
        "AGENTMEM_API_KEY in the environment",
        "the git remote",
    ]


@pytest.mark.parametrize("place", [".env", "key file"])
def test_install_finds_the_key_where_other_commands_do(machine, api, place):
    (key_file := machine.desk.home / "key").write_text(api.key + "\n")
    line = f"AGENTMEM_API_KEY={api.key}" if place == ".env" else ""
    env = {} if line else {"AGENTMEM_API_KEY_FILE": str(key_file)}
    (machine.folder / ".env").write_text(f"AGENTMEM_URL={api.server.url}\n{line}\n")
    report = machine.run("install", "--host=codex", **env).json
    assert (report["url"], report["project"]) == (api.server.url, api.project)
    assert json.loads((machine.folder / "client.json").read_text())["key"] == api.key


def test_installing_again_keeps_what_was_saved_and_names_what_overrides_it(machine, api):
    machine.install()
    saved = (machine.folder / "client.json").read_text()
    (machine.folder / ".env").write_text(f"AGENTMEM_URL={api.server.url}/other\nAGENTMEM_API_KEY=am_other\n")
    for flags in ([], [f"--url={api.server.url}"]):
        todo = machine.run("install", "--host=codex", *flags).json["todo"]
        assert f"AGENTMEM_URL in {machine.folder / '.env'} overrides" in " ".join(todo)
        assert (machine.folder / "client.json").read_text() == saved
    (machine.folder / "client.json").unlink()
    assert "give a key" in machine.run("install", "--host=codex", f"--url={api.server.url}").error


def test_doctor_does_not_upgrade_a_local_database(machine):
    machine.install()
    released = gzip.decompress((CHECKOUT / "tests/released/format-1/memory.db.gz").read_bytes())
    (machine.folder / "memory.db").write_bytes(released)
    assert machine.checks()["commands"]["status"] == "error"
    assert (machine.folder / "memory.db").read_bytes() == released


def test_the_first_write_calls_the_llm_once(machine):
    calls = machine.desk.home / "calls"
    reply = json.dumps({"claims": [{"section": "fact", "text": "The port is 80", "sources": ["s1"]}]})
    command = shlex.join(["sh", "-c", f"echo call >> {shlex.quote(str(calls))}; echo {shlex.quote(reply)}"])
    job = machine.run("job", "start", "--kind=curate", "--text=The port is 80", "-u", "p", AGENTMEM_LLM_COMMAND=command)
    assert (job.json["status"], calls.read_text()) == ("done", "call\n")


def test_the_saved_key_serves_the_same_url_from_the_environment_and_no_other(machine, api):
    machine.install()
    same = {"AGENTMEM_URL": api.server.url + "/"}
    machine.desk.hook("codex", prompt("Where is the invoice template?"), **same)
    assert machine.desk.captured("codex") == ["Where is the invoice template?"]
    assert api.get(machine.run(*STORE, NOTE, **same).json["id"])
    assert machine.checks(**same)["key"]["source"] == str(machine.folder / "client.json")
    assert "AGENTMEM_API_KEY" in machine.run("whoami", AGENTMEM_URL=api.server.url + "/other").error


def test_a_command_given_another_key_ignores_a_link_that_the_key_does_not_cover(machine, api):
    machine.install()
    assert machine.run("link", api.project).json["project"] == api.project
    other = api.server.client(role="write")
    stored = machine.run(*STORE, NOTE, AGENTMEM_URL=api.server.url, AGENTMEM_API_KEY=other.key).json
    assert other.get(stored["id"])


@pytest.mark.parametrize("command", ["whoami", "install", "doctor", "status"])
def test_a_missing_key_file_is_named(machine, command):
    assert "AGENTMEM_API_KEY_FILE: cannot read" in machine.run(command, AGENTMEM_API_KEY_FILE="missing").error


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("export AGENTMEM_PROJECT = shop # ours", "shop"),
        ("AGENTMEM_PROJECT=a#b\r\n", "a#b"),
        ("AGENTMEM_PROJECT='a # $b\\n'", "a # $b\\n"),
        ('AGENTMEM_PROJECT="{\\"a\\": 1}" # JSON', '{"a": 1}'),
        ('OTHER="one\nAGENTMEM_PROJECT=two\n"', None),
        ('AGENTMEM_PROJECT="a b" -c', '"a b" -c'),
        ("'AGENTMEM_PROJECT'=shop", "shop"),
        ("# AGENTMEM_PROJECT=shop", None),
    ],
)
def test_hooks_and_the_server_read_the_env_file_alike(tmp_path, monkeypatch, text, value):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path)})
    (tmp_path / ".agentmem").mkdir()
    (tmp_path / ".agentmem" / ".env").write_text(text, "utf-16")
    assert settings.load().project == find_server().named_project.value == value
