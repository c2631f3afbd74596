"""On a terminal, commands print text. Piped, or with --json, they print JSON."""

import json

import pytest
from support import peers
from support.machine import on_terminal
from support.people import UPLOAD_TASK, UPLOADS, Person
from support.replies import eventually, ok, refused

from sidecar.cli import help
from sidecar.cli.root import BUILDERS, _command_first


def terminal(client, *arguments):
    env = client.server.env | {"AGENTMEM_URL": client.server.url, "AGENTMEM_API_KEY": client.key}
    return on_terminal(*arguments, env=env | {"AGENTMEM_PROJECT": client.project}, cwd=client.server.home)


@pytest.mark.sqlite_only
def test_a_terminal_gets_text_and_a_pipe_or_the_flag_gets_json(api):
    stored = api.store(title="Rounding [bold]", content="We round half-even.\x1b]0;owned\x07\x1b[2J")
    shown = terminal(api, "search", "how", "do", "we", "round")
    assert shown.startswith("Rounding [bold]\n  We round half-even.")
    assert stored["id"] in shown
    assert "\x1b" not in shown + terminal(api, "get", stored["id"])
    piped = api.cli("search", "--query=how do we round").json
    assert json.loads(terminal(api, "--json", "search", "how do we round"))[0]["id"] == piped[0]["id"] == stored["id"]
    assert "hot_events" in json.loads(terminal(api, "session", "--json"))
    assert "not both" in api.cli("search", "--query=how", "do", "we").error
    assert "--query" in api.cli("search").error
    assert "in quotes" in api.cli("remember", "Never", "push", "with", "--force").error


@pytest.mark.sqlite_only
def test_an_import_accounts_for_every_record_in_words(api, tmp_path):
    store = str(peers.mem0_history(tmp_path))
    trial = terminal(api, "import", store, "--dry-run")
    assert trial.startswith("Read 4 records of mem0: 1 would be added, 0 updated, 0 already here.\n")
    for text in ("2 skipped: an earlier version", "1 skipped: deleted", "Warning: ", peers.LIVE, "nothing was stored"):
        assert text in trial
    assert terminal(api, "import", store).startswith("Read 4 records of mem0: 1 added,")


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_every_reading_command_has_a_view(api):
    admin = Person(api, "Ada", role="admin")
    admin.session("We never log phone numbers. Fix the signup form")
    admin.api.store(content="The walrus sleeps.")
    session = admin.api.session
    expected = {
        "recall -t events": "The walrus sleeps.",
        "log": "Ada",
        "why": "Prompt: We never log",
        f"timeline {session}": "Wrote: The walrus sleeps.",
        f"get-session {session}": session,
        "sessions": session,
        "context walrus": "<agentmem-context>",
        "state": "No state has been set.",
        "stats": "principles",
        "key list": "admin",
        "job list": "STATUS",
        "review list": "Nothing waits",
        "audit": "key_create",
        "get-policy": "capture days",
        "projects": api.project,
        "remember We never deploy on Fridays": "Remembered as a rule",
        f"undo --session={session} --dry-run": "It would be",
    }
    for command, text in expected.items():
        shown = terminal(admin.api, *command.split())
        assert text in shown, command
        assert '{"' not in shown, command


@pytest.mark.sqlite_only
def test_help_lists_every_command_once_and_its_examples_parse(api):
    listed = api.cli("--help").text.replace(",", " ").split()
    assert {name.split()[0] for name in BUILDERS} <= set(listed)
    assert "..." not in "".join(listed[listed.index("Options:") :])
    for summaries in help.GROUPS.values():
        assert set(summaries) <= set(help.EXAMPLES)
    for example in help.EXAMPLES.values():
        words, rest = _command_first(example.split())
        flags = {flag for parameter in BUILDERS[" ".join(words)]().params for flag in parameter.opts}
        assert {word.partition("=")[0] for word in rest if word.startswith("--")} <= flags
    assert "Example: agentmem search how" in api.cli("search", "--help").text


@pytest.mark.sqlite_only
def test_completion(plain_server):
    assert "_AGENTMEM_COMPLETE" in plain_server.cli("completion", SHELL="/bin/zsh").text

    def offered(line):
        env = {"_AGENTMEM_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        return plain_server.cli(**env).text.replace("plain,", "").split()

    assert offered("agentmem rem") == ["remember"]
    assert offered("agentmem key ro") == ["rotate"]
    assert offered("agentmem search --li") == ["--limit"]


@pytest.mark.postgres_once
def test_why_shows_what_was_given_as_it_was_and_the_reason(hybrid):
    ada, bob = Person(hybrid, "Ada"), Person(hybrid, "Bob")
    assert ok(bob.api.request("GET", "why"))["session"] is None
    ada.session(*UPLOADS)
    given = bob.ask(UPLOAD_TASK)
    (note,) = hybrid.recall(origin="derived", type="decision")  # outside a session, so it does not count as given
    ada.api.update(note["uid"], content="Chunks are 4 MB.")

    *_, prompt, entry = ok(bob.api.request("GET", "why"))["entries"]
    assert (prompt["action"], prompt["text"]) == ("said", UPLOAD_TASK)
    assert entry["text"] in given
    assert "exactly 8 MB" in entry["text"]
    assert "matches the prompt" in entry["why"]
    assert "video" in entry["why"]
    (logged,) = ok(bob.api.request("GET", "log"))
    assert (logged["speaker"], logged["times_given"]) == ("Ada", 1)

    refused(ada.api.request("GET", "why", id=bob.api.session), 404)
    admin = hybrid.as_admin()
    assert UPLOAD_TASK not in admin.request("GET", "why", owner="Bob").text
    hybrid.finish(ok(admin.memory("DELETE", note["uid"], purge=True))["job"])
    assert "8 MB" not in bob.api.request("GET", "why").text
    assert hybrid.server.query("SELECT shown FROM deliveries WHERE uid = ?", note["uid"]) == [(None,)]


def test_a_timeline_has_what_a_session_read_wrote_changed_and_forgot(api):
    old = api.store(content="The walrus sleeps.")
    agent = api.using(session="s1")
    agent.search("walrus")
    eventually(lambda: agent.request("GET", "timeline/s1").is_success, "the search to be logged")
    new = agent.store(content="The quokka smiles.")
    agent.update(new["uid"], content="The quokka frowns.")
    agent.forget(old["uid"])
    agent.restore(old["uid"])
    agent.set_state("Busy")
    reply = agent.request("GET", "timeline/s1")
    assert [each["action"] for each in ok(reply)] == ["given", "wrote", "changed", "forgot", "restored", "wrote"]
    page = agent.request("GET", "timeline/s1", limit=2, cursor="2")
    assert (ok(page), page.headers["X-Next-Cursor"], page.headers["X-Total-Count"]) == (ok(reply)[2:4], "4", "6")
