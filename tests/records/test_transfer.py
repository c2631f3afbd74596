"""JSON Lines over REST, and backups."""

import re

import pytest
from support.replies import contents, ids, ok
from support.samples import ALL_KINDS, ago, item, moment


def test_an_export_round_trips_with_history(api, new_server):
    ada = api.using(agent="ada", session="s")
    ada.batch([item(kind, id=kind, content="Zoë 温室") for kind in ALL_KINDS])
    ada.store(id="private", visibility="agent", sources=["event"])
    then = moment()
    ada.update("event", content="changed")
    ada.forget("lesson")
    ada.set_state("busy")
    for days in (3, 9, -2):
        ada.store("fact", key="db", content=str(days), effective_at=ago(days=days))
    api.as_admin().set_policy(owner_only_edits=True)
    lines = api.as_admin().export_lines()
    copy = new_server().start().admin.using(project=api.project)
    assert ok(copy.import_lines(lines))["errors"] == []
    assert copy.export_lines() == lines
    assert copy.recall_at(ALL_KINDS, as_of=then) == api.recall_at(ALL_KINDS, as_of=then)
    assert ok(copy.import_lines(lines))["unchanged"] == len(lines)
    assert "import" in [entry["action"] for entry in copy.audit()]


def test_an_admins_export_of_private_memories_is_audited(api):
    api.store(visibility="agent")
    admin = api.as_admin()
    assert admin.export_lines(private=False) == admin.audit() == []
    assert len(admin.export_lines()) == 1
    assert [entry["action"] for entry in admin.audit()] == ["export"]


def test_without_the_admin_role_an_import_brings_no_authors_or_history(api):
    source = api.server.client().as_admin().using(agent="ada")
    source.store(id="a", content="first")
    source.update("a", content="second")
    source.set_policy(owner_only_edits=True)
    assert ok(api.using(agent="bob").import_lines(source.export_lines()))["failed"] == 1  # the policy
    (version,) = api.get("a", history=True)["versions"]
    assert (version["content"], version["agent"], version["origin"]) == ("second", "bob", "imported")
    assert version["owner"] != source.get("a")["owner"]


def test_a_clashing_id_is_renamed_once_and_a_bad_line_is_reported(api):
    source = api.server.client()
    source.store(id="a", content="theirs")
    api.store(id="a", content="ours")
    reply = ok(api.import_lines([[], *source.export_lines()]))
    assert [error["line"] for error in reply["errors"]] == [1]
    (renamed,) = reply["renamed"]
    assert contents([api.get(renamed["from"]), api.get(renamed["to"])]) == ["ours", "theirs"]
    assert ok(api.import_lines(source.export_lines()))["unchanged"] == 1


@pytest.mark.sqlite_only
def test_backup_and_restore_while_serving(new_server, tmp_path):
    server = new_server().start()
    api, backup, broken = server.admin, tmp_path / "backup.db", tmp_path / "broken.db"
    api.store(id="before", title="walrus")
    assert server.cli("backup", backup).code == 0
    api.store(id="after", title="walrus")
    broken.write_bytes(backup.read_bytes()[:10_000])
    assert "nothing was restored" in server.cli("restore", broken).error
    assert len(api.search("walrus")) == 2
    (kept,) = re.findall(r"memory\.db\.replaced-[^\"]+", server.cli("restore", backup).text)
    api.store(id="since", title="quokka")
    assert ids(api.search("walrus")) == ["before"]
    assert ids(api.search("quokka")) == ["since"]
    assert server.cli("restore", server.db_path.with_name(kept)).code == 0
    assert sorted(ids(api.search("walrus quokka"))) == ["after", "before"]
