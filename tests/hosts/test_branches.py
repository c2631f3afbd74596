"""What was learned on a branch follows that branch, in real repositories with a remote and two clones."""

import json

import pytest
from support.clones import Developer, team
from support.mcp_client import rpc
from support.replies import ok
from support.workstation import prompt

REDIS = "The basket cache uses Redis with a lifetime of 90 seconds"
TASK = "Change the lifetime of the basket cache in Redis"
CACHE = "import redis\nLIFETIME = 90\nPREFIX = 'basket'\n"

sqlite_only = pytest.mark.sqlite_only


@pytest.fixture
def pair(api, tmp_path):
    return team(api, tmp_path)


def status(api, uid):
    return api.get(uid).get("branch_status")


def begin(ada, branch="cache"):
    """A memory that is learned before the branch has a commit of its own, and then two commits."""
    ada.do(f"checkout -b {branch}")
    uid = ada.learn(REDIS)
    ada.commit("cache.py", CACHE, "Add the cache")
    ada.commit("basket.py", "import cache\n", "Use the cache")
    return uid


@sqlite_only
def test_a_decision_reaches_a_teammate_as_the_projects_once_it_is_merged(api, pair):
    """Only hooks run here. Bob never fetches the branch, so he knows the squash by what Ada's clone reported."""
    ada, bob = pair
    base = ada.do("checkout -b cache", "rev-parse HEAD")
    ada.do("pack-refs --all")
    ada.fire(prompt("We decided that the basket cache uses Redis with a lifetime of 90 seconds."), "s")
    api.settle()
    (note,) = api.recall(type="decision")
    assert (note["branch"], note["commit"]) == ("cache", base)
    ada.commit("cache.py", CACHE)
    ada.fire({"hook_event_name": "SessionEnd"}, "s")
    api.settle()

    assert "90 seconds" not in bob.start()
    told = bob.ask(TASK)
    assert "90 seconds" in told and "unmerged" in told.lower()

    ada.do("checkout main")
    ada.commit("other.py", "OTHER = 1\n")
    ada.do("merge --squash cache", "commit -m Caching", "push")
    bob.do("pull")
    bob.start()
    told = bob.ask(TASK)
    assert "90 seconds" in told and "unmerged" not in told.lower()


@sqlite_only
def test_an_abandoned_experiment_is_found_only_by_search(api, pair):
    ada, bob = pair
    ada.do("checkout -b cache")
    uid = json.loads(ada.cli("remember", REDIS))["uid"]
    ada.commit("cache.py", CACHE)
    ada.do("checkout main", "branch -D cache")
    ada.start()
    assert "Redis" not in bob.ask(TASK)
    assert status(api, uid) == "dropped"
    assert "dropped" in bob.cli("search", "--query=basket cache Redis")


TEAMMATE_MERGES = {
    "merge": ["merge --no-ff origin/cache"],
    "fast-forward": ["merge --ff-only origin/cache"],
    "squash": ["merge --squash origin/cache", "commit -m Caching"],
    "rebase": [
        "commit --allow-empty -m Other",
        "checkout cache",
        "rebase main",
        "checkout main",
        "merge cache",
        "branch -D cache",
        "fetch origin main",
    ],
}
MERGES = {
    "merge": ["merge --no-ff cache"],
    "fast-forward": ["reset --hard HEAD~1", "merge --ff-only cache"],
    "rebase": ["rebase main cache", "checkout main", "merge --ff-only cache"],
    "cherry-pick": ["cherry-pick main..cache"],
    "squash": ["merge --squash cache", "commit -m Caching"],
    "squash, merged back": ["merge --squash cache", "commit -m Caching", "switch cache", "merge main", "switch main"],
}


@sqlite_only
@pytest.mark.parametrize("way", MERGES)
def test_a_merge_is_recognised_once_it_is_pushed_or_the_branch_is_deleted(api, pair, way):
    ada, _ = pair
    uid = begin(ada)
    ada.do("checkout main")
    ada.commit("other.py", "OTHER = 1\n")
    ada.do(*MERGES[way])
    ada.sync()
    assert status(api, uid) == "unmerged"
    ada.do("push" if way in ("rebase", "squash") else "branch -D cache")
    assert ada.sync()["merged"] == 1
    assert status(api, uid) == "merged"


@sqlite_only
@pytest.mark.parametrize("is_told_first", [True, False])
@pytest.mark.parametrize("way", TEAMMATE_MERGES)
def test_a_teammate_recognises_a_merge_of_work_that_was_never_reported(api, pair, way, is_told_first):
    ada, bob = pair
    uid = begin(ada)
    if not is_told_first:
        uid = ada.learn("Prices are in cents")
    ada.do("push origin cache")
    bob.do("fetch", *TEAMMATE_MERGES[way], "push", "push origin :cache")
    bob.sync()
    assert status(api, uid) == "merged"


@sqlite_only
def test_a_teammates_own_branch_of_the_same_name_merges_nothing(api, pair):
    ada, bob = pair
    uid = begin(ada)
    bob.do("checkout -b cache")
    bob.commit("other.py", "OTHER = 1\n")
    bob.do("checkout main", "merge cache", "push", "branch -d cache")
    bob.sync()
    assert status(api, uid) == "unmerged"


@sqlite_only
def test_a_command_reports_its_branch_so_that_a_squash_on_the_forge_is_recognised(api, pair):
    ada, bob = pair
    ada.do("checkout -b cache")
    ada.commit("cache.py", CACHE)
    ada.cli("remember", REDIS)
    ada.do("checkout main", "merge --squash cache", "commit -m Caching", "push")
    assert "Unmerged" in bob.cli("search", "--query=basket cache Redis")
    bob.do("pull")
    found = bob.cli("search", "--query=basket cache Redis")
    assert "90 seconds" in found and "Unmerged" not in found


@sqlite_only
def test_a_branch_without_commits_is_not_merged_by_following_main(api, pair):
    ada, bob = pair
    ada.do("checkout -b cache")
    uid = ada.learn(REDIS)
    bob.commit("other.py", "OTHER = 1\n")
    bob.do("push")
    ada.do("pull --rebase origin main")
    ada.sync(), bob.sync()
    assert status(api, uid) == "unmerged"
    ada.do("checkout main", "branch -D cache")
    ada.sync()
    assert status(api, uid) == "dropped"


@sqlite_only
def test_main_taking_part_of_a_branch_or_changing_the_same_lines_is_no_merge(api, pair):
    ada, bob = pair
    ada.do("checkout -b cache")
    partly = ada.learn(REDIS)
    tidy = ada.commit("tidy.py", "".join(f"tidy_{n} = {n}\n" for n in range(100)))
    ada.commit("cache.py", "LIFETIME = 90\n")
    ada.do("checkout -b rival main")
    rival = ada.learn("The app is one line")
    ada.commit("app.py", "ours = 1\n", "Rewrite")
    ada.do("checkout main")
    ada.commit("app.py", "theirs = 2\n", "Rewrite")
    ada.do(f"cherry-pick {tidy}", "push")
    bob.do("pull")
    ada.sync(), bob.sync()
    assert [status(api, partly), status(api, rival)] == ["unmerged"] * 2


@sqlite_only
def test_a_drop_is_corrected_by_a_squash_that_was_edited_in_review(api, pair):
    ada, bob = pair
    ada.do("checkout -b cache")
    uid = ada.learn(REDIS)
    ada.commit('ca"ché.py', CACHE, "Add the cache")
    ada.do("checkout main", "branch -D cache")
    assert ada.sync()["dropped"] == 1
    bob.commit('ca"ché.py', CACHE.replace("basket", "cart"), "Caching (#7)\n\n* Add the cache")
    bob.do("push")
    bob.sync(), ada.sync()
    assert status(api, uid) == "merged"


def test_only_its_authors_clone_drops_a_branch_and_brings_it_back(api, pair):
    ada, bob = pair
    uid = begin(ada)
    tip = ada.do("push origin cache", "rev-parse HEAD")
    ada.sync()
    bob.do("fetch", "checkout cache", "checkout main", "branch -D cache", "branch -rd origin/cache")
    ada.do("checkout main", "branch -D cache")  # it is still on the remote
    bob.sync(), ada.sync()
    assert status(api, uid) == "unmerged"

    bob.do("fetch")
    ada.do("push origin :cache")
    ada.sync(), bob.sync()  # Bob's remote-tracking ref is stale
    assert status(api, uid) == "dropped"
    ada.do(f"branch cache {tip}")
    assert ada.sync()["unmerged"] == 1


@sqlite_only
def test_its_authors_other_clone_does_not_drop_a_branch(api, pair, tmp_path):
    ada, _ = pair
    uid = begin(ada)
    laptop = Developer(ada.api, tmp_path / "laptop", tmp_path / "shop.git")
    laptop.sync(), ada.sync()
    laptop.do("checkout -b cache", "checkout main", "branch -D cache")
    laptop.sync()
    assert status(api, uid) == "unmerged"


@sqlite_only
def test_a_renamed_branch_is_followed(api, pair):
    ada, _ = pair
    uid = begin(ada)
    ada.do("branch -m basket-cache", "commit --amend -m Reworded", "checkout main")
    ada.sync()
    assert status(api, uid) == "unmerged"
    ada.do("merge basket-cache", "push")
    assert ada.sync()["merged"] == 1


@sqlite_only
def test_each_use_of_a_branch_name_has_its_own_fate(api, pair):
    ada, bob = pair
    abandoned = begin(ada, "wip")
    ada.do("checkout main", "branch -D wip")
    ada.sync()
    ada.do("checkout -b wip")
    kept = ada.learn("Prices are in cents")
    ada.commit("prices.py", "UNIT = 'cent'\n")
    ada.do("push origin wip", "checkout main", "merge wip", "push", "branch -d wip", "checkout -b wip")
    fresh = ada.learn("Taxes are rounded down")
    bob.do("pull")
    ada.sync(), bob.sync()
    assert [status(api, each) for each in (abandoned, kept, fresh)] == ["dropped", "merged", "unmerged"]


@sqlite_only
def test_what_is_learned_on_a_branch_after_its_merge_waits_for_the_next(api, pair):
    ada, _ = pair
    begin(ada)
    ada.do("push origin cache:main")
    assert ada.sync()["merged"] == 1
    uid = ada.learn("Taxes are rounded down")
    ada.sync()
    ada.commit("taxes.py", "ROUND = 'down'\n")
    ada.sync()
    assert status(api, uid) == "unmerged"
    ada.do("push origin cache:main")
    assert ada.sync()["merged"] == 1


@sqlite_only
def test_the_bridge_in_a_worktree_sends_its_branch_which_outlives_the_worktree(api, pair):
    ada, _ = pair
    main, tree = ada.repo, ada.home / "tree"
    ada.do(f"worktree add -b cache {tree}")
    ada.repo = tree
    tip = ada.commit("cache.py", CACHE)
    ada.run("mcp", stdin=json.dumps(rpc("tools/call", name="remember", arguments={"text": REDIS})).encode())
    ada.wait_for_sync()
    (found,) = api.recall(["events", "facts", "lessons"], branch="cache")
    assert (found["commit"], found["branch_status"]) == (tip, "unmerged")
    assert [each["tip"] for each in ok(api.post("repository/status", {"name": "shop"}))["work"]] == [tip]
    ada.repo = main
    ada.do(f"worktree remove {tree}", "merge --squash cache", "commit -m Caching", "push", "branch -D cache")
    assert ada.sync()["merged"] == 1


@sqlite_only
def test_another_repository_of_the_project_leaves_a_branch_of_the_same_name_alone(api, pair, tmp_path):
    ada, _ = pair
    uid = begin(ada)
    other = Developer(ada.api, tmp_path / "other", None)
    other.commit("README", "Another repository\n")
    other.do("checkout -b cache")
    other.commit("cache.py", CACHE)
    other.do("checkout main", "merge --no-ff cache", "branch -d cache")
    other.sync()
    assert status(api, uid) == "unmerged"


@sqlite_only
def test_a_briefing_from_a_local_database_is_settled_first_whatever_the_default_branch_is_called(api, tmp_path):
    ada = Developer(api, tmp_path, None, "trunk")
    ada.env |= {"AGENTMEM_DB_PATH": str(tmp_path / "own.db"), "AGENTMEM_PROJECT": "shop"}
    ada.env |= {"AGENTMEM_EMBEDDING_MODEL": "none"}
    ada.commit("app.py", "APP = 1\n")
    ada.cli("remember", "Prices are in cents")
    ada.do("checkout -b cache")
    ada.cli("remember", REDIS)
    ada.commit("cache.py", CACHE)
    ada.do("checkout trunk")
    briefing = ada.cli("session")
    assert "cents" in briefing and "Redis" not in briefing
    ada.do("merge cache")
    assert "Redis" in ada.cli("session")
    assert ada.sync().items() >= {"default_branch": "trunk", "imported": 2}.items()


@sqlite_only
def test_sync_runs_no_program_that_the_repository_names(api, pair, tmp_path):
    ada, _ = pair
    uid = begin(ada)
    ada.do("checkout main", "merge --squash cache", "commit -m Caching", "push")
    (program := tmp_path / "program").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    (ada.repo / ".git" / "info" / "attributes").write_text("* diff=ours\n")
    for name in ("core.fsmonitor", "diff.external", "diff.ours.textconv", "diff.ours.command", "core.pager"):
        ada.do(f"config {name} {program}")
    ada.sync()
    assert status(api, uid) == "merged"
    assert not (tmp_path / "ran").exists()
