"""`import` brings in the stores of other memory tools."""

import gzip
import json
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import peers
from support.original import write_original
from support.peers import DELETED, LIVE, OTHER, WHEN
from support.replies import ok

from sidecar.cli.importing.peers import found
from sidecar.memory.kinds import KINDS

pytestmark = pytest.mark.sqlite_only

SHOP, ALICE = "--from-project=shop", "--from-user=alice"
ELSEWHERE, PROMPTS, OLDER = "another project's", "needs --include=prompts", "an earlier version"
CLAUDE_MEM = {ELSEWHERE: 1, PROMPTS: 1, "needs --include=sensitive": 1, "claude-mem's own work": 1}
SERVICE = {ELSEWHERE: 1, "a link that the service made": 1, "names no project; --all takes it": 1}
ENGRAM = {ELSEWHERE: 1, PROMPTS: 1, "deleted": 1}
CODEX = {ELSEWHERE: 1, "an index or a header": 4, "one of Codex's working files": 1}
FIX = {"kind": "lesson", "title": "Early refunds", "files": ["src/pay.py"], "session": "s1"}
ENTITY = {
    "name": "billing/api",
    "content": f"billing/api (service)\n- {LIVE}\n- One\u2028two\n- billing/api depends on ledger",
}
MONEY = {"tags": ["money"]}

# The store, its format, the flags, how many are added, what is skipped, and fields of the memory that holds LIVE.
STORES = [
    (peers.claude_mem, "claude-mem", [SHOP], 4, CLAUDE_MEM, FIX | MONEY),
    (peers.claude_mem_7, "claude-mem", [SHOP], 4, CLAUDE_MEM, FIX | MONEY),
    (peers.mem0, "mem0", [ALICE], 2, {"another user's": 1, "expired": 1}, {"expires_at": "2999-03-01T23:59:59.999Z"}),
    (peers.mem0_history, "mem0", [], 1, {OLDER: 2, "deleted": 1}, {"kind": "fact"}),
    (peers.openmemory, "openmemory", [ALICE], 2, {"another user's": 1, "deleted": 1}, MONEY | {"agent": "cursor"}),
    (peers.openmemory_zip, "openmemory", [], 2, {"deleted": 1}, MONEY | {"agent": "cursor"}),
    (peers.graph, "mcp-memory", [], 3, {"a relation, which is stored as part of its entity": 1}, ENTITY),
    (peers.memory_service, "mcp-memory-service", [SHOP], 3, SERVICE | {"deleted": 1}, {"type": "decision"}),
    (peers.memory_service_json, "mcp-memory-service", [SHOP], 3, SERVICE, {"tags": ["proj:shop", "money"]}),
    (peers.engram, "engram", [SHOP], 3, ENGRAM, FIX),
    (peers.engram_json, "engram", [SHOP], 3, ENGRAM, FIX),
    (peers.engram_chunks, "engram", [SHOP], 3, ENGRAM | {OLDER: 1}, FIX),
    (peers.claude_code, "claude-code", [], 4, {"the index's links to the other files": 1}, {"session": "s1"}),
    (peers.codex, "codex", [SHOP], 6, CODEX, {"content": f"{LIVE}\n  - It runs at 02:00\n(About: Shop refunds)"}),
]


def counts(report):
    return [report[name] for name in ("added", "updated", "unchanged")]


def files_in(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in [folder, *folder.rglob("*")]
    }


def everything(api):
    return api.recall(list(KINDS), limit=100)


@pytest.mark.parametrize(
    ("build", "format_", "flags", "added", "skipped", "fields"), STORES, ids=[each[0].__name__ for each in STORES]
)
def test_a_store_is_imported_once_and_every_record_is_accounted_for(
    api, tmp_path, build, format_, flags, added, skipped, fields
):
    path = build(tmp_path)
    before = files_in(tmp_path)
    report = api.cli("import", path, *flags).json
    assert (report["format"], counts(report), report["skipped_by_reason"]) == (format_, [added, 0, 0], skipped)
    assert report["records"] == added + len(report["skipped"]) == added + sum(skipped.values())
    (live,) = [each for each in everything(api) if LIVE in each["content"]]
    assert {name: live[name] for name in fields} == fields
    assert live["kind"] == "entity" or WHEN in (live.get("timestamp"), live.get("effective_at"))
    assert not re.search(f"{DELETED}|{OTHER}|Why twice|ferry", str([api.export_lines(), report]))
    assert not re.search("Refunds are instant|Staging sleeps", str(everything(api)))
    assert {each["visibility"] for each in everything(api) if "Prefers tabs" in each["content"]} == (
        {"owner"} if format_ in ("engram", "claude-code", "codex") else set()
    )
    assert counts(api.cli("import", path, *flags).json) == [0, 0, added]
    assert files_in(tmp_path) == before


def test_several_projects_or_users_need_a_choice(api, tmp_path):
    store, users = peers.claude_mem(tmp_path), peers.openmemory(tmp_path)
    assert "--from-project, or take --all; it has 'atlas', 'shop'\n" in api.cli("import", store).error + "\n"
    assert "--from-user, or take --all; it has 'alice', 'bob'" in api.cli("import", users).error
    assert "no project 'shpo'; it has 'atlas'" in api.cli("import", store, "--from-project=shpo").error
    assert "no user 'alice'; it has none" in api.cli("import", store, ALICE).error
    assert everything(api) == []
    assert counts(api.cli("import", store, "--all", "--include=prompts", "--include=sensitive").json) == [7, 0, 0]
    assert {each["metadata"]["from_project"] for each in everything(api)} == {"atlas", "shop"}
    private = {each["content"] for each in everything(api) if each["visibility"] == "owner"}
    assert private == {"Why twice?", "A ferry company is a customer"}


def test_all_takes_every_user_of_an_original_database(api, tmp_path):
    write_original(path := tmp_path / "old.db")
    added = api.cli("import", path, "--all").json["added"]
    assert added > 13
    assert counts(api.cli("import", path, "--from-project=mess").json) == [0, 0, 13]


def test_folders_of_one_name_are_not_mixed(api, tmp_path):
    folder = peers.codex(tmp_path, shop="/home/a/atlas")
    assert "could be any of" in api.cli("import", folder, "--from-project=atlas").error
    assert api.cli("import", folder, "--from-project=/home/a/atlas/").json["added"] == 6
    for slug in ("-home-a-shop", "-home-a-old-shop"):
        peers.claude_code(tmp_path, slug)
    assert "could be any of" in api.cli("import", tmp_path / "projects", SHOP).error
    assert api.cli("import", tmp_path / "projects", "--from-project=old-shop").json["added"] == 4


def test_a_dry_run_reports_what_the_import_would_do_and_stores_nothing(api, tmp_path):
    path = peers.engram(tmp_path)
    preview = api.cli("import", path, SHOP, "--dry-run").json
    assert api.project not in str(ok(api.as_admin().request("GET", "/v1/projects")))
    assert {"kind": "event", "title": "Indentation", "visibility": "owner"} in preview.pop("sample")
    assert preview == api.cli("import", path, SHOP).json | {"dry_run": True}
    assert counts(api.cli("import", path, "--all", "--dry-run").json) == [1, 0, 3]
    assert len(everything(api)) == 3


def test_a_dry_run_makes_no_database(new_server, tmp_path):
    machine = new_server()
    run = machine.cli("import", peers.graph(tmp_path), "-u", "shop", "--dry-run", AGENTMEM_DB_PATH=None)
    assert (run.json["added"], list(machine.home.rglob("*.db"))) == (3, [])


def test_a_live_log_is_read_from_a_read_only_folder_and_left_alone(api, tmp_path):
    path = peers.mem0_history(folder := tmp_path / "what? #1")
    with closing(sqlite3.connect(path)) as running:
        peers.fill(running, history=[{"memory_id": "c", "event": "ADD", "new_memory": "Only in the log"}])
        running.execute("DELETE FROM history")  # not committed
        folder.chmod(0o500)
        before = files_in(folder)
        assert api.cli("import", folder).json["added"] == 2
        assert files_in(folder) == before
        folder.chmod(0o700)
    assert api.search("log")[0]["title"] == "Only in the log"


def test_a_later_import_follows_the_source_and_keeps_what_was_done_here(api, tmp_path):
    path = peers.openmemory(tmp_path)
    api.cli("import", path, "--all")
    api.forget(api.search("Tiles")[0]["id"])
    assert counts(api.cli("import", peers.openmemory_zip(tmp_path)).json) == [0, 0, 2]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE memories SET state = 'archived' WHERE id = 'aa11'")
        db.execute("UPDATE memories SET state = 'active', content = 'Staging is always on' WHERE id = 'bb22'")
    assert counts(api.cli("import", path, "--all").json) == [0, 2, 1]
    assert [each["content"] for each in everything(api)] == ["Staging is always on"]


def test_bad_records_are_named_and_the_rest_are_imported(api, tmp_path):
    rows = [{"id": number, "memory": f"Fact {number}"} for number in range(20)]
    (path := tmp_path / "page.json").write_bytes(json.dumps(rows, indent=1).encode("utf-16"))
    assert "top_k" in api.cli("import", path).json["warnings"][0]
    path.write_text(json.dumps([{"id": "x", "memory": "Old", "created_at": "01/02/2026"}, 7, rows[0] | {"id": "new"}]))
    error = api.cli("import", path).error
    assert all(part in error for part in ("memory 1: its date", "memory 2: not one", "ambiguous", "1 added"))
    path.write_text(json.dumps({"results": rows})[:-9])
    assert "not valid JSON" in api.cli("import", path).error
    store = peers.claude_mem(tmp_path)
    store.write_bytes(store.read_bytes()[:5000])
    assert "is damaged" in api.cli("import", store, "--all").error


def test_a_title_is_not_cut_from_the_middle_of_private_text(api, tmp_path):
    rows = [{"content": "<private>walrus\n</private>\nOpen"}, {"content": f"<private>{'walrus ' * 50}</private> too"}]
    peers.lay_out(tmp_path, {"a.json": {"export_date": WHEN, "memories": rows}})
    assert api.cli("import", tmp_path / "a.json").json["added"] == 2
    assert "walrus" not in str(api.export_lines())


def test_documents_and_our_own_lines_are_not_taken_for_a_store(api, tmp_path):
    line = {"type": "entity", "data": {"type": "a", "name": "b", "content": "c", "metadata": {"entityType": "d"}}}
    peers.lay_out(tmp_path, {"a.jsonl": json.dumps(line), "MEMORY.md": "# Notes\nText", "memory/MEMORY.md": "Text"})
    assert [api.cli("import", tmp_path / name).json["format"] for name in ("a.jsonl", "")] == ["jsonl", "markdown"]


def test_an_agent_is_given_an_imported_memory_with_its_source_and_date(api, tmp_path):
    api.cli("import", peers.claude_mem(tmp_path), SHOP)
    text = ok(api.post("context", {"query": "When do refunds reach the ledger?"}))["text"]
    label = r"\[2026-03-02 \| claude-code \| imported \| claude-mem-\w{12}\]"
    assert re.search(f"{label} Early refunds: Paid twice. {LIVE} - It runs at 02:00", text)


def test_the_stores_of_this_machine_are_found_with_this_repositorys_share(api, tmp_path, monkeypatch):
    home = tmp_path.resolve()
    monkeypatch.setattr(os, "environ", {"HOME": str(home), "PATH": os.environ["PATH"]})
    repo = peers.lay_out(home / "shop", {".git/HEAD": "ref: refs/heads/main", "api/a.py": ""})
    assert found(repo) == []
    peers.claude_mem(home / ".claude-mem")
    peers.engram(home / ".engram")
    peers.mem0_history(home / ".mem0")
    peers.memory_service(home / ".local/share/mcp-memory")
    peers.claude_code(home / ".claude", re.sub(r"[\W_]", "-", str(repo)))
    peers.claude_code(home / ".claude", "-another-repository")
    peers.codex(home / ".codex", shop=repo / "api")
    added = {each.product: api.cli("import", *each.arguments).json["added"] for each in found(repo)}
    assert added == {"claude-code": 4, "codex": 6, "claude-mem": 4, "engram": 3, "mcp-memory-service": 3, "mem0": 1}
    assert [(each.product, each.is_scoped) for each in found(home / "unrelated")] == [("mem0", False)]


# The file, the records that it holds, and how many of them --all imports.
SAMPLES = [
    ("claude-mem.db.gz", 10, 6),
    ("claude-mem-7.db", 6, 4),
    ("mem0-get_all.json", 6, 6),
    ("mem0-history.db", 9, 6),
    ("openmemory.db", 8, 7),
    ("mcp-graph.jsonl", 10, 6),
    ("mcp-memory-service.db.gz", 8, 7),
    ("engram-export.json", 9, 7),
]


@pytest.mark.skipif(
    "PEER_SAMPLES" not in os.environ, reason="PEER_SAMPLES names a folder of files that the tools wrote"
)
@pytest.mark.parametrize(("name", "records", "added"), SAMPLES)
def test_files_that_the_real_programs_wrote(api, tmp_path, name, records, added):
    data = Path(os.environ["PEER_SAMPLES"], name).read_bytes()
    (path := tmp_path / name.removesuffix(".gz")).write_bytes(gzip.decompress(data) if name.endswith(".gz") else data)
    report = api.cli("import", path, "--all").json
    assert (report["records"], report["added"], len(report["skipped"])) == (records, added, records - added)
    assert counts(api.cli("import", path, "--all").json) == [0, 0, added]
    assert "jittered backoff" in api.search("checkout retries")[0]["snippet"]
    assert "決済 code 🙂" in str(everything(api))
    assert not re.search("walrus|three days", str(everything(api)))
    assert list(tmp_path.iterdir()) == [path]
