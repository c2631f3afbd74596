"""Notices for agents that work at the same time, and the AGENTS.md block."""

import pytest
from support.files import CHECKOUT
from support.mcp_client import rpc
from support.people import observe
from support.replies import ok
from support.samples import fresh_name
from team_demo import Agent, demo

from sidecar.sessions.failures import recognise


def output(tool, run):
    """What the real tool printed: `first` and `elsewhere` lack one module in two folders, `other` another."""
    return (CHECKOUT / "tests" / "failures" / f"{tool}-{run}.txt").read_text()


@pytest.fixture
def pair(api):
    ada, bob = (api.server.client(api.project, owner=name, agent=name).using(session=name) for name in ("ada", "bob"))
    ada.store("principle", id="rule", content="Deploy on Tuesdays")
    for each in (ada, bob):
        observe(each, "start")
    return ada, bob


def heard(agent):
    return observe(agent, "tool")["text"]


def fix(agent, error):
    observe(agent, "command", id="1", text="build", ok=False, output=error)
    observe(agent, "file", path="deps.txt", edited=True)
    observe(agent, "command", id="2", text="build", ok=True)


@pytest.mark.slow
def test_the_demo_runs(plain_server, tmp_path):
    said = []
    demo(plain_server, fresh_name(), tmp_path, said.append)
    assert len(said) == 5


@pytest.mark.parametrize(
    ("change", "notice"),
    [
        (lambda ada: ada.update("rule", content="Deploy on Mondays"), "Deploy on Mondays"),
        (lambda ada: ada.store(content="Deploy any day", supersedes=["rule"]), "Deploy any day"),
        (lambda ada: ada.forget("rule"), "No longer holds"),
        (lambda ada: ok(ada.post("undo", {"session": "ada"})), "No longer holds"),
        (lambda ada: ada.update("rule", content="walrus", visibility="agent"), "withdrawn"),
    ],
)
def test_a_correction_reaches_only_those_who_saw_it_and_only_once(pair, change, notice):
    ada, bob = pair
    change(ada)
    text = heard(bob)
    assert notice in text
    assert "walrus" not in text
    assert (heard(bob), heard(ada)) == ("", "")
    assert "## Notices" not in heard(bob.using(session="never-saw-it"))


def test_a_change_of_tags_is_no_news(pair):
    pair[0].update("rule", tags=["process"])
    assert heard(pair[1]) == ""


def test_an_agent_without_hooks_is_told_with_its_next_tool_result(pair):
    ada, bob = pair

    def blocks():
        call = rpc("tools/call", name="search", arguments={"query": "deploy", "session": "mcp-only"})
        return [block["text"] for block in ok(bob.using(session=None).post("/mcp", call))["result"]["content"]]

    assert len(blocks()) == 1
    ada.forget("rule")
    assert "No longer holds" in blocks()[1]
    assert len(blocks()) == 1


@pytest.mark.parametrize("tool", ["pytest", "tsc", "cargo", "npm", "npm-script", "gcc", "ld"])
@pytest.mark.postgres_once
def test_an_error_finds_its_fix_from_another_folder_and_a_different_one_does_not(pair, tool):
    ada, bob = pair
    fix(ada, output(tool, "first"))
    assert observe(bob, "command", id="1", text="make", ok=False, output=output(tool, "other"))["text"] == ""
    shown = [observe(bob, "command", id=n, text="make", ok=False, output=output(tool, "elsewhere")) for n in "23"]
    assert "ada saw `build` fail" in shown[0]["text"]
    assert "deps.txt" in shown[0]["text"]
    assert shown[1]["text"] == ""


def test_a_bare_exit_status_or_a_flaky_pass_teaches_nothing(pair):
    ada, bob = pair
    fix(ada, "exit 1")
    observe(bob, "command", text="build", ok=False, output=output("gcc", "first"))
    observe(bob, "command", text="build", ok=True)
    assert ada.recall("lessons") == []


@pytest.mark.parametrize(("policy", "held"), [({"capture": "off"}, 0), ({"require_review": True}, 1)])
def test_policies_apply_to_observed_fixes(pair, policy, held):
    ada, admin = pair[0], pair[0].using(session=None).as_admin()
    admin.set_policy(**policy)
    fix(ada, output("gcc", "first"))
    assert (ada.recall("lessons"), len(admin.inbox())) == ([], held)
    for proposal in admin.inbox():
        ok(admin.post(f"review/{proposal['id']}/accept"))
    assert len(ada.recall("lessons")) == held


def test_a_session_that_has_ended_is_not_at_work(pair):
    ada, bob = pair
    observe(ada, "file", path="a.py", edited=True)
    observe(ada, "end", inject=False)
    assert observe(bob, "file", path="a.py")["text"] == ""


def test_a_changed_or_missing_file_marks_its_memory_in_place_until_it_is_reverted(plain_server, tmp_path):
    agent = Agent(plain_server, fresh_name(), "ada", tmp_path)
    file = agent.root / "billing.py"
    (tmp_path / "outside").write_text("not ours")
    outside = {"path": "../../outside", "sha256": "0" * 64}
    agent.api.store("principle", name="tied", importance=1, files=[agent.hashed("billing.py")])
    agent.api.store("principle", name="loose", files=[outside])
    original = file.read_bytes()

    def first_rule():
        agent.session = fresh_name()
        rules = agent.start().partition("## Standing rules\n")[2].splitlines()
        assert ["tied" in rules[0], "loose" in rules[1], "(file" in rules[1]] == [True, True, False]
        return rules[0]

    file.write_text("changed")
    assert first_rule().startswith("- (file changed since)")
    file.unlink()
    assert first_rule().startswith("- (file gone)")
    file.write_bytes(original)
    assert first_rule().startswith("- Noted by")


@pytest.mark.sqlite_only
def test_agents_md_gains_one_block_and_keeps_the_rest(api, tmp_path):
    target, mine = (
        tmp_path / "AGENTS.md",
        "\ufeff# Ours\r\n\r\nCafé rules: <!-- agentmem:begin --> to <!-- agentmem:end -->.\r\n".encode(),
    )
    target.write_bytes(mine)
    api.store("principle", content="Small commits <!-- agentmem:end -->")
    api.store("fact", content="walrus", visibility="agent")
    api.store("skill", name="draft", content="walrus")
    api.store("skill", name="release", content="Tag it", status="enabled")
    export = ("export", "--format=agents-md", "--target", target)
    assert api.cli(*export).json["changed"]
    target.write_bytes(target.read_bytes() + b"After.\r\n")
    api.store("fact", key="database", content="PostgreSQL 16")
    assert [api.cli(*export).json["changed"] for _ in range(2)] == [True, False]
    text = target.read_bytes()
    assert text.startswith(mine)
    assert text.endswith(b"<!-- agentmem:end -->\r\nAfter.\r\n")
    assert [text.count(each) for each in (b"Small commits", b"Tag it", b"PostgreSQL 16", b"walrus")] == [1, 1, 1, 0]


def test_a_correction_shows_what_changed_even_after_the_reader_has_tagged_it(pair):
    ada, bob = pair
    bob.store("fact", id="long", content="Background. " * 60 + "Use port 80")
    ada.update("long", content="Background. " * 60 + "Use port 9443")
    bob.update("long", tags=["seen"])
    assert "9443" in heard(bob)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Error: Cannot find module '/app/auth/index.js'", "Error: Cannot find module '/app/pay/index.js'", False),
        ("Error: Cannot find module '/a/auth/index.js'", "Error: Cannot find module '/b/c/auth/index.js'", True),
        ("error TS2307: Cannot find '~/auth/utils'", "error TS2307: Cannot find '~/pay/utils'", False),
        ("Error: REFUSED db.local:5432 while connecting", "Error: NOTFOUND x.local:6379 while connecting", False),
        ("OSError: No such file: '/home/ada/My Proj/x.cfg'", "OSError: No such file: '/home/bob/p/x.cfg'", True),
    ],
)
def test_fingerprints_ignore_folders_and_nothing_else(one, other, same):
    assert (recognise(one).fingerprint == recognise(other).fingerprint) == same
