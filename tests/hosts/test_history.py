"""The default branch's commits arrive by themselves, once."""

import json
import subprocess

import pytest
from support import launcher
from support.clones import team
from support.replies import ok

sqlite_only = pytest.mark.sqlite_only


@pytest.fixture
def pair(api, tmp_path):
    return team(api, tmp_path, "develop")


def titles(api):
    return sorted(each["title"] for each in api.recall(type="commit", limit=1000))


def event(sha):
    return f"commit-{sha[:12]}"


@sqlite_only
def test_pushed_commits_are_imported_once_and_for_everyone(api, pair):
    ada, bob = pair
    api.as_admin().set_policy(default_visibility="owner")
    pushed = ada.commit("cache.py", "LIFETIME = 90\n", "Add the cache")
    ada.do("push")
    ada.commit("draft.py", "DRAFT = 1\n", "Not pushed")
    ada.start()
    assert titles(api) == ["Add the cache", "Start the shop"]
    assert bob.sync()["imported"] == 0  # he is behind
    bob.do("pull")
    assert bob.sync()["imported"] == 0
    assert json.loads(bob.cli("import", "--git"))["unchanged"] == 2
    stored = api.get(event(pushed))
    assert (stored["version"], stored["agent"], stored["files"]) == (1, "Ada", ["cache.py"])


def test_a_forgotten_or_purged_commit_stays_away_even_if_history_is_rewritten(api, pair):
    ada, bob = pair
    forgotten, purged = ada.commit("a.py", "A = 1\n"), ada.commit("b.py", "B = 1\n")
    ada.do("push")
    bob.do("pull")
    ada.commit("c.py", "C = 1\n")
    ada.do("push")
    assert ada.sync()["imported"] == 4
    api.forget(event(forgotten))
    ok(api.as_admin().memory("DELETE", event(purged), purge=True))
    bob.commit("d.py", "D = 1\n")
    bob.do("push --force")
    assert bob.sync()["imported"] == 1
    assert titles(api) == ["Start the shop", "Write c.py", "Write d.py"]


@sqlite_only
def test_the_first_import_takes_the_newest_200_commits(api, pair):
    ada, _ = pair
    commit = "commit refs/heads/develop\ncommitter A <a@example.com> {0} +0000\ndata 4\n{1:04}\n"
    stream = commit.format(2**30, 0) + "from develop^0\n" + "".join(commit.format(2**30 + n, n) for n in range(1, 210))
    subprocess.run(["git", "fast-import", "--quiet"], input=stream.encode(), cwd=ada.repo, env=ada.env, check=True)
    ada.do("push")
    ada.sync()
    assert titles(api) == [f"{n:04}" for n in range(10, 210)]


@sqlite_only
def test_the_policy_and_the_keys_role_decide_what_is_imported(api, pair):
    ada, bob = pair
    ada.commit("a.py", "A = 1\n", "Prepare for Falcon")
    ada.do("push")
    bob.configure(key=api.server.key(api.project, role="read"))
    assert "may not write" in bob.sync()["note"]
    api.as_admin().set_policy(import_commits=False, excluded_terms=["falcon"])
    assert "import_commits" in ada.sync()["note"]
    assert titles(api) == []
    api.as_admin().set_policy(import_commits=True)
    assert ada.sync()["refused"] == 1
    assert titles(api) == ["Start the shop"]


@pytest.mark.postgres_once
@pytest.mark.parametrize("command", [["import", "--git"], ["sync"]], ids=["newest first", "oldest first"])
def test_a_revert_marks_what_it_reverts_until_it_is_reverted(api, pair, command):
    ada, _ = pair
    change = ada.commit("cache.py", "LIFETIME = 90\n", "Cache baskets in Redis")
    revert = ada.do("revert --no-edit HEAD", "push", "rev-parse HEAD")
    ada.cli(*command)
    assert api.get(event(change))["reverted_by"] == event(revert)
    again = ada.do("revert --no-edit --reference HEAD", "push", "rev-parse HEAD")
    ada.cli(*command)
    assert [api.get(event(each)).get("reverted_by") for each in (change, revert)] == [None, event(again)]


@sqlite_only
def test_reverting_a_merge_marks_the_commits_that_it_brought(api, pair):
    ada, _ = pair
    start = ada.do("checkout -b cache", "rev-parse HEAD")
    change = ada.commit("cache.py", "LIFETIME = 90\n")
    revert = ada.do("checkout develop", "merge --no-ff cache", "revert --no-edit -m 1 HEAD", "push", "rev-parse HEAD")
    ada.sync()
    assert [api.get(event(each)).get("reverted_by") for each in (start, change)] == [None, event(revert)]


@sqlite_only
def test_doctor_reports_a_sync_that_failed_in_the_background(pair):
    def check():
        checks = json.loads(launcher.run("doctor", env=ada.env, cwd=ada.repo)[1])["checks"]
        return next(each for each in checks if each["check"] == "sync")

    ada, _ = pair
    path, ada.env["PATH"] = ada.env["PATH"], str(ada.home)
    ada.start()
    assert check()["status"] == "warning" and "needs the git program" in check()["detail"]
    ada.env["PATH"] = path
    ada.sync()
    assert check()["status"] == "ok"


@sqlite_only
def test_a_pushed_rename_moves_the_files_memories_even_when_commits_are_not_imported(api, pair):
    ada, _ = pair
    api.as_admin().set_policy(import_commits=False)
    uid = api.store(content="Keep the lines in order", files=["app.py"])["uid"]
    ada.do("mv app.py shop.py", "commit -m Rename", "push")
    assert ada.sync()["renamed"] == 1
    assert api.get(uid)["files"] == ["shop.py"]
