"""A fix is learned only from a real pass, gives way to a later one, and goes when it does not help."""

import json

import pytest
from support.people import Person
from support.replies import ok
from support.samples import fresh_name
from support.workstation import Workstation, tool

from sidecar.hosts import calls, transcripts

pytestmark = pytest.mark.sqlite_only

ERROR = "E   ModuleNotFoundError: No module named 'yaml'\nFAILED tests/test_a.py::test_load\n1 failed in 0.2s"


@pytest.fixture
def team(api):
    people = [Person(api, name) for name in ("ada", "bob", "eve")]
    for each in people:
        each.start()
    return people


def fail(person, line="pytest -q", error=ERROR):
    return person.fire("command", text=line, ok=False, output=error)


def run(person, *lines):
    for line in lines:
        person.fire("command", text=line, ok=True)


def fix(person, *steps):
    person.start()
    fail(person)
    run(person, *steps, "pytest -q")


def offered(person, error=ERROR):
    person.start()
    return fail(person, error=error)


COUNTS = {
    "pytest -q": [
        "python -m pytest -x -v",
        "cd app && pytest",
        "CI=1 uv run pytest --tb short 2>&1",
        "pytest tests/test_a.py::test_load",
        "pytest -k test_load",
        "set -o pipefail; pytest | tail -5",
        "bash -lc 'pytest -q'",
        "pytest && echo 'a & b'",
    ],
    "pytest tests/test_a.py -k load": ["pytest", ".venv/bin/pytest tests/"],
    "npm test": ["npm run test --silent"],
    "go test ./pay": ["go test -v ./..."],
    "make lint": ["make -j4 lint test"],
    "python - <<EOF\nimport yaml; a | b\nEOF": ["python3 - <<EOF\nimport yaml; a | b\nEOF"],
}
DOES_NOT_COUNT = {
    "pytest -q": [
        *("pytest -q &", "nohup pytest -q", "pytest -q > log 2>&1 & sleep 1", "bash -c 'pytest -q &'"),
        *("pytest -q || true", "pytest -q 2>&1 | tail", "pytest -q; echo done", "pytest -q\necho done"),
        *("true || pytest -q", "! pytest -q", "echo pytest -q", "pytest --help", "pytest --collect-only"),
        *("pytest tests/test_b.py", "pytest tests/test_a.py::test_load_all", "pytest -k 'not load'", "pytest -m fast"),
        *("pytest --deselect tests/test_a.py::test_load", "pytest --ignore=tests/test_a.py", "SKIP_YAML=1 pytest"),
    ],
    "cd api && pytest": ["cd web && pytest"],
    "make test": ["make -n test", "make", "make clean", "make -C docs test"],
    "npm publish": ["npm publish --dry-run"],
    "mypy --strict src": ["mypy src"],
    "make && pytest": ["pytest"],
    "git commit -m x": ["git commit -m x --no-verify"],
    "go test ./pay": ["go test"],
}


@pytest.mark.parametrize(("cases", "is_learned"), [(COUNTS, True), (DOES_NOT_COUNT, False)])
def test_only_a_real_pass_of_the_same_work_teaches_a_fix(team, cases, is_learned):
    ada, bob, _ = team
    wrong = []
    for number, (failed, passed) in enumerate((line, each) for line in cases for each in cases[line]):
        error, ada.api = ERROR.replace("yaml", f"yaml{number}"), ada.api.using(session=fresh_name())
        events = [{"text": failed, "ok": False, "output": error}, {"text": "pip install pyyaml", "ok": True}]
        events.append({"text": passed, "ok": True})
        ok(ada.api.post("observe", {"events": [{"kind": "command"} | each for each in events]}))
        if (f"yaml{number}'" in fail(bob, error=error)) != is_learned:
            wrong.append((failed, passed))
    assert wrong == []


def test_a_variant_that_is_the_fix_says_so_and_a_lucky_rerun_teaches_nothing(team):
    ada, bob, _ = team
    fail(ada)
    run(ada, "pytest -x -v")
    assert "seen before" not in offered(bob)
    fail(ada)
    run(ada, "PYTHONPATH=src pytest -q")
    assert "It passed when run as `PYTHONPATH=src pytest -q`, with nothing else changed." in offered(bob)
    fail(bob)
    assert "PYTHONPATH" in offered(bob), "it was not followed"
    fail(bob, "PYTHONPATH=src pytest")
    assert "PYTHONPATH" not in offered(bob)


@pytest.mark.parametrize("policy", [{}, {"owner_only_edits": True}])
def test_a_different_fix_replaces_the_first_and_the_same_one_does_not(api, team, policy):
    ada, bob, eve = team
    api.as_admin().set_policy(**policy)
    fix(ada, "pip install pyyaml")
    fix(bob, "git fetch", "pip install -q pyyaml")
    assert "ada saw" in offered(eve)
    fix(bob, "uv sync")
    text = offered(eve)
    assert ("the work of bob" in text, "`uv sync`" in text, "pyyaml" in text) == (True, True, False)
    (lesson,) = eve.api.recall("lessons")
    assert (lesson["origin"], len(lesson["sources"])) == ("derived", 3)


@pytest.mark.parametrize("change", [{"content": "Run `make deps`"}, {"title": "Needs make deps"}, None])
def test_a_fix_that_a_person_edited_or_forgot_is_never_replaced(team, change):
    ada, bob, eve = team
    fix(ada, "pip install pyyaml")
    (lesson,) = ada.api.recall("lessons")
    ada.api.update(lesson["id"], **change) if change else ada.api.forget(lesson["id"])
    fix(bob, "uv sync")
    text = offered(eve)
    assert ("uv sync" in text, "make deps" in text) == (False, bool(change))


def test_a_fix_that_was_followed_in_vain_loses_its_place(team):
    ada, bob, eve = team
    fix(ada, "pip install pyyaml", "make stubs")
    assert "pyyaml" in offered(bob)
    run(bob, "pip install pyyaml")
    fail(bob)
    assert "pyyaml" in offered(eve), "only half of it was tried"
    run(bob, "make stubs")
    fail(bob)
    assert "pyyaml" not in offered(eve)
    run(bob, "uv sync", "pytest")
    assert "It passed after they ran `uv sync`." in offered(eve)


def test_a_fix_keeps_its_place_if_the_session_was_never_shown_it(team):
    ada, bob, eve = team
    fix(ada, "pip install pyyaml")
    run(bob, "pip install pyyaml")
    assert "pyyaml" in fail(bob)
    fail(bob)
    assert "pyyaml" in offered(eve)


def test_through_the_hook_a_piped_run_counts_only_when_its_output_shows_the_outcome(api, team, tmp_path):
    desk, line = Workstation(api, tmp_path), "pytest -q 2>&1 | tail -5"

    def bash(command, stdout="", **given):
        call = tool("Bash", {"command": command, **given}, tool_response={"stdout": stdout}, tool_use_id=fresh_name())
        desk.hook("claude-code", call)

    bash(line, ERROR)
    bash("pip install pyyaml")
    bash("pytest -q", run_in_background=True)
    bash(line, "....")
    assert "seen before" not in offered(team[1])
    bash(line, "....\n4 passed in 0.31s")
    assert "It passed after they ran `pip install pyyaml`." in offered(team[1])


@pytest.mark.parametrize(
    ("name", "given", "result"),
    [
        ("Bash", {}, {"stdout": "", "backgroundTaskId": "b1", "timedOutAfterMs": 120000}),
        ("Bash", {}, "Command running in background with ID: b1."),
        ("run_shell_command", {"is_background": True}, {"llmContent": "Started"}),
        ("run_shell_command", {}, {"llmContent": "Command moved to background (PID: 7). Output hidden."}),
        ("run_in_terminal", {"isBackground": True}, {"exit_code": 0}),
        ("exec_command", {}, "Wall time: 10 seconds\nProcess running with session ID 3\nOutput:\nExit code: 0"),
    ],
)
def test_no_host_reports_a_command_left_running_as_passed(name, given, result):
    (event,) = calls.observe(name, {"command": "make"} | given, result, True, silence_is_ok=True)
    assert event["ok"] is None


def test_an_imported_background_command_has_no_outcome(tmp_path):
    rows = []
    for id_, given, more in (
        ("a", {"run_in_background": True}, {}),
        ("b", {}, {"backgroundTaskId": "1"}),
        ("c", {}, {}),
    ):
        use = {"type": "tool_use", "id": id_, "name": "Bash", "input": {"command": "make"} | given}
        rows.append({"type": "assistant", "message": {"content": [use]}, "sessionId": "s", "cwd": str(tmp_path)})
        rows.append({"type": "user", "message": {"content": [{"tool_use_id": id_}]}, "toolUseResult": more})
    (path := tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert [event.get("ok") for event in transcripts.recognise(str(path)).events()] == [None, None, True]


def test_a_fix_that_went_with_its_source_is_learned_again(team):
    ada, bob, eve = team
    fix(ada, "pip install pyyaml")
    ada.api.forget(ada.api.recall("lessons")[0]["sources"][1])
    assert "pyyaml" not in offered(eve)
    fix(bob, "uv sync")
    assert "bob saw" in offered(eve)


def test_a_fix_from_an_unmerged_branch_replaces_the_first_only_on_that_branch(team):
    ada, bob, eve = team
    fix(ada, "pip install pyyaml")
    bob.place["branch"] = "try-uv"
    fix(bob, "uv sync")
    assert "pyyaml" in offered(eve)
    eve.place["branch"] = "try-uv"
    assert "uv sync" in offered(eve)
