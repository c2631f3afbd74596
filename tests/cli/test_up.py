"""`up`, `down`, `invite` and `join`, each person on a machine of their own."""

import plistlib
import shlex
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from support import peers
from support.machine import Machine, on_terminal
from support.people import UPLOAD_TASK, UPLOADS
from support.replies import eventually, ok, refused
from support.samples import fresh_name

from sidecar.cli.setup import services


@pytest.fixture
def machine(tmp_path):
    with ExitStack() as stack:
        yield lambda name="Ada", **env: stack.enter_context(closing(Machine(tmp_path / fresh_name(), name, **env)))


def settings_of(person):
    return {file: file.read_bytes() for file in [person.saved_file, *(person.home / ".claude").rglob("*.json")]}


@pytest.mark.slow
def test_one_command_gives_a_repository_memory_and_a_second_changes_nothing(machine):
    ada = machine()
    ada.commit({"CLAUDE.md": "# Logs\n\nNever log phone numbers.", "docs/adr/1.md": "# Rounding\n\nRound half-even."})
    ada.commit({"README.md": "# Walrus", ".gitignore": "private/\n"})
    ada.write({"private/CLAUDE.md": "# Mine\n\nMy quokka diary."})
    done = ada.run("up").json
    assert (done["project"], done["name"], done["server"]["status"]) == ("acme-shop", "Ada", "started")
    assert (done["imported"]["commits"]["added"], done["round_trip"]["wrote"]) == (2, True)
    assert done["imported"]["documents"]["files"] == ["CLAUDE.md", "docs/adr/1.md"]
    assert done["console"].startswith(f"{ada.url}/admin#/signin?token=")
    assert done["hosts"]["claude-code"]["status"] == "installed"
    assert "Round half-even" in ada.prompt("Fix the rounding of half cents, half-even or not")
    assert ada.run("search", "quokka", "diary", "roundtrip*").json == []

    assert ada.run("remember", "We never deploy on Fridays").json
    assert [each["speaker"] for each in ada.run("log").json] == ["Ada"]
    assert [(key["role"], key["projects"]) for key in ada.run("key", "list").json] == [
        ("admin", ["*"]),
        ("write", ["acme-shop"]),
    ]
    before = settings_of(ada), ada.server_id(), ada.run("export", "--format=jsonl", "--target=-").text
    again = ada.run("up").json
    assert (again["server"]["status"], again["round_trip"]["ok"]) == ("running", True)
    assert (settings_of(ada), ada.server_id(), ada.run("export", "--format=jsonl", "--target=-").text) == before

    other = ada.repository("other/shop", remote=None)
    assert "--project" in ada.run("remember", "This must not land in acme-shop", cwd=other).error
    assert ada.run("up", cwd=other).json["project"] == "shop"
    assert ada.run("up", cwd=ada.repository("third/shop", remote=None)).json["project"] == "shop-2"
    assert ada.run("log", cwd=other).json == []
    assert ada.saved["projects"] == ["acme-shop", "shop", "shop-2"]
    assert len(ada.run("key", "list").json) == 2


@pytest.mark.slow
def test_the_server_comes_back_on_demand_until_it_is_told_to_stop(machine, tmp_path):
    ada = machine(AGENTMEM_DB_PATH=str(tmp_path / "elsewhere.db"))
    assert ada.run("up").json
    assert ada.run("remember", "We never deploy on Fridays").json
    # A new terminal has neither variable, and a repository can set others for its hooks.
    del ada.env["AGENTMEM_DB_PATH"], ada.env["AGENTMEM_PORT"]
    ada.crash()
    assert ada.prompt("hello", AGENTMEM_DB_PATH=str(tmp_path / "planted.db")) == ""
    assert "Fridays" in eventually(lambda: ada.prompt("hello"), "the hook to start the server")
    assert not (tmp_path / "planted.db").exists()
    ada.crash()
    assert "Fridays" in ada.run("search", "Fridays").text

    assert ada.run("down").json["stopped"]
    assert ada.prompt("hello") == ""
    assert "agentmem up" in ada.run("search", "Fridays").error
    assert not ada.run("status").json["running"]
    assert not ada.run("down").json["stopped"]
    assert ada.run("up").json["server"]["url"] == ada.url
    assert "Fridays" in ada.run("log").text


@pytest.mark.slow
def test_two_repositories_set_up_at_once_both_get_memory(machine):
    ada = machine()
    with ThreadPoolExecutor() as pool:
        folders = [ada.repo, ada.repository("atlas", remote=None)]
        assert all(pool.map(lambda folder: ada.run("up", "--no-import", cwd=folder).json["round_trip"]["ok"], folders))
    assert sorted(ada.saved["links"].values()) == ["acme-shop", "atlas"]
    assert len(ada.run("key", "list").json) == 2


@pytest.mark.slow
def test_on_a_terminal_up_shares_another_tools_memories_only_after_a_yes(machine):
    ada = machine()
    (ada.home / ".mem0").mkdir()
    peers.mem0_history(ada.home / ".mem0")
    answers = ("\x04", "\n", "y\n", "y\n")
    ended, declined, agreed, again = (on_terminal("up", env=ada.env, cwd=ada.repo, typed=each) for each in answers)
    assert "The console" in ended
    assert "names no users" in declined.partition("Share them")[0]
    assert "agentmem import " in declined
    assert "Importing" not in declined
    assert "Imported 1 record." in agreed
    assert "2 skipped: an earlier version" in agreed
    assert "Share them" not in again
    assert "agentmem import " not in again


@pytest.mark.slow
def test_up_says_so_when_it_had_to_start_on_an_empty_database(machine):
    ada = machine()
    assert "saved keys" not in str(ada.run("up", "--no-import").json["todo"])
    assert ada.run("down").json["stopped"]
    for file in ada.saved_file.parent.glob("*memory.db*"):
        file.unlink()
    done = ada.run("up", "--no-import").json
    assert done["round_trip"]["ok"]
    assert "does not accept your saved keys" in done["todo"][0]


def test_up_says_why_it_cannot_start_and_changes_no_agent(machine):
    ada = machine()
    assert "git repository" in ada.run("up", cwd=ada.home).error
    assert "no host is called" in ada.run("up", "--host=walrus").error
    assert "Error: project: " in ada.run("up", "--project=a/b").err
    with socket.create_server(("127.0.0.1", ada.port)):
        assert "AGENTMEM_PORT" in ada.run("up").error
    ada.write({"broken.db": "not a database, and long enough to be looked at " * 100})
    assert "broken.db" in ada.run("up", AGENTMEM_DB_PATH="broken.db").error
    assert not (ada.home / ".claude" / "settings.json").exists()


@pytest.mark.slow
def test_systemd_runs_the_server_where_it_manages_this_home(machine):
    ada = machine()
    unit, calls = ada.home / ".config/systemd/user/agentmem.service", ada.home / "calls"
    script = f"""#!/bin/sh
        echo "$2" >> {calls}
        case $2 in
        show-environment) echo "HOME=$HOME" ;;
        enable) eval "$(sed -n 's/^ExecStart=//p' {unit}) >/dev/null 2>&1 &" ;;
        esac"""
    (ada.home / "bin").mkdir()
    (ada.home / "bin/systemctl").write_text(script)
    (ada.home / "bin/systemctl").chmod(0o755)
    ada.env["PATH"] = f"{ada.home}/bin:{ada.env['PATH']}"
    assert ada.run("up").json["server"]["started_by"] == "systemd"
    assert "am_" not in unit.read_text()
    assert ada.run("down").json["stopped"]
    assert [call for call in calls.read_text().split() if call != "show-environment"] == [
        "daemon-reload",
        "enable",
        "disable",
    ]
    assert not unit.exists()


def test_service_files_keep_an_awkward_path_whole():
    home, command = Path('/home/a "b" 100%'), ['/home/a "b" 100%/python', "-m", "x"]
    unit = services.systemd(home, home / ".config", command).content.decode()
    assert 'ExecStart="/home/a \\"b\\" 100%%/python" "-m" "x"\n' in unit
    assert plistlib.loads(services.launchd(home, 501, command).content)["ProgramArguments"] == command


def invite(admin, *arguments):
    env = {"AGENTMEM_URL": admin.server.url, "AGENTMEM_API_KEY": admin.key}
    done = admin.server.cli("invite", *arguments, "-u", admin.project, **env)
    assert done.code == 0, done.err
    return shlex.split(done.out)[1:]


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_what_ada_tells_her_agent_reaches_bob_who_ran_one_line(machine, hybrid):
    admin = hybrid.as_admin()
    ada, bob = machine("Ada"), machine("Bob")
    line = invite(admin, "Ada")
    assert line[:2] == ["join", hybrid.server.url]
    assert ada.run(*line).json["round_trip"]["ok"]
    assert "was used" in bob.run(*line).error
    assert "whole invitation" in bob.run(*line[:2], line[2][:-3]).error
    joined = bob.run(*invite(admin, "Bob", "Brown")).json
    assert (joined["name"], joined["project"]) == ("Bob Brown", hybrid.project)

    ada.prompt(UPLOADS[0])
    ada.hook(hook_event_name="Stop", last_assistant_message=UPLOADS[1])
    ada.prompt(UPLOADS[2])
    hybrid.settle()
    assert "Ada: No, make the chunks exactly 8 MB" in bob.prompt(UPLOAD_TASK)
    assert "8 MB" in bob.run("why").text

    key, second = bob.saved["key"], bob.repository("second", remote=None)
    assert "ask for an invitation" in bob.run("up", cwd=second).error
    other = hybrid.server.admin.using(project=fresh_name())
    assert bob.run(*invite(other, "Bob Brown"), cwd=second).json["project"] == other.project
    assert (bob.saved["key"], bob.saved["projects"]) == (key, [hybrid.project, other.project])
    assert bob.run("up").json["server"]["status"] == "remote"
    assert "--replace" in bob.run("join", "http://127.0.0.1:1", line[2]).error
    assert bob.saved["key"] == key


def redeem(client, token):
    return client.using(key=None).post("/join", headers={"X-Invitation": token})


def test_an_invitation_is_no_key_and_dies_with_its_maker_its_successor_or_its_time(api):
    admin = api.server.client(api.project, role="admin")

    def token(**fields):
        return ok(admin.post("/v1/invitations", {"name": fresh_name(), "projects": [api.project], **fields}))["token"]

    first, second = token(name=(name := fresh_name())), token(name=name, role="read")
    refused(api.using(key=second).request("GET", "state"), 401)
    assert second.encode() not in api.server.on_disk()
    refused(redeem(api, first), 401, "replaced")
    joined = ok(redeem(api, second))
    assert (joined["owner"], joined["role"], joined["projects"]) == (name, "read", [api.project])
    assert [each["action"] for each in admin.audit()[:2]] == ["key_create", "invite"]

    late = token(name=(name := fresh_name()))
    api.server.query("UPDATE invitations SET expires_at = 1 WHERE owner = ?", name)
    refused(redeem(api, late), 401, "expired")
    refused(admin.post("/v1/invitations", {"name": "x", "projects": [api.project], "expires": "8d"}), 400, "7 days")
    refused(admin.post("/v1/invitations", {"name": "x", "projects": ["*"]}), 403, "wider")
    orphan = token()
    ok(api.server.admin.request("DELETE", f"/v1/keys/{ok(admin.request('GET', '/v1/whoami'))['key_id']}"))
    refused(redeem(api, orphan), 401, "no longer works")


@pytest.mark.slow
def test_the_line_that_retracts_a_rule_acts_as_its_speaker(machine):
    """It names the project. Run as the database's local admin, it would leave the rule for teammates to restore."""
    ada = machine()
    assert ada.run("up").json
    ada.prompt("We never log phone numbers")
    (rule,) = eventually(lambda: ada.run("log").json, "the rule")
    assert ada.run("forget", rule["id"], "--project=acme-shop", cwd=ada.home).json
    assert ada.run("get", rule["id"], "--history").json["visibility"] == "owner"
    # A script's own project stays on the database.
    note = ada.run("remember", "The report is due on Mondays", "--project=scripts").json
    assert ada.run("get", note["uid"], "--project=scripts").json["owner"] == "local:cli"
