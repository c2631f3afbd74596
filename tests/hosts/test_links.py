"""Which repository a link applies to."""

import json
import shutil

import pytest
from support import launcher
from support.workstation import Workstation, tool

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def desk(plain_server, tmp_path):
    return Workstation(plain_server.client(role="write"), tmp_path)


def run(desk, *arguments):
    return json.loads(launcher.run(*arguments, env=desk.env, cwd=desk.repo)[1])


def project(desk):
    return run(desk, "status")["project"]


def test_a_submodule_without_a_project_is_a_folder_of_its_parent(desk):
    app, lib = desk.repo, desk.clone("lib", "git@example.com:other/lib.git")
    desk.git(lib, "commit", "--allow-empty", "-m", "Start")
    desk.git(app, "checkout", "-b", "coupons")
    desk.git(app, "-c", "protocol.file.allow=always", "submodule", "add", str(lib), "libs/lib")
    desk.repo = app / "libs/lib"
    desk.hook("claude-code", tool("Edit", {"file_path": str(desk.repo / "tax.py")}))
    (event,) = desk.api.using(agent="claude-code").recall(origin="captured")
    assert "libs/lib/tax.py" in event["content"]
    assert "coupons" in json.dumps(desk.api.using(agent="claude-code").get(event["id"]))

    desk.configure(projects=[desk.api.project, "library"])
    assert run(desk, "link", "library")["project"] == "library"
    assert run(desk, "link", "--remove")["project"] == desk.api.project
    desk.repo = desk.clone("work/vendor", "git@example.com:other/vendor.git")
    assert project(desk) is None


def test_a_link_does_not_pass_to_another_repository_at_its_path(desk):
    run(desk, "install", "--host=codex")  # the workstation's link is in the first release's form
    desk.repo.rename(desk.home / "moved")
    desk.clone("work", "git@example.com:someone/else.git")
    assert project(desk) is None
    (check,) = [check for check in run(desk, "doctor")["checks"] if check["check"] == "link"]
    assert "made for another repository" in check["detail"]
    assert run(desk, "link")["note"].endswith("it is now replaced")
    assert project(desk) == desk.api.project


def test_a_link_outlives_changes_of_remote_and_a_fresh_clone(desk):
    run(desk, "link")
    shutil.rmtree(desk.repo)
    desk.clone("work", "https://example.com/team/work")
    assert project(desk) == desk.api.project
    desk.git(desk.repo, "remote", "remove", "origin")
    run(desk, "link")
    desk.git(desk.repo, "remote", "add", "origin", "https://example.com/new/name")
    assert project(desk) == desk.api.project
