"""The `import` and `export` commands, on files as people have them."""

import json
import os
import subprocess

import pytest
from support.original import write_original
from support.samples import KINDS, item

pytestmark = pytest.mark.sqlite_only

NOTES = "Café rules.\n\n# Build\n\n## Tests\nRun “make”.\n```sh\n# not a heading\n```\n\nDeploy\n------\nOn Fridays.\n"


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def counts(run):
    return [run.json[name] for name in ("added", "updated", "unchanged")]


def test_notes_are_split_at_headings_and_follow_edits(api, tmp_path):
    first = write(tmp_path / "a/CLAUDE.md", NOTES)
    write(tmp_path / "b/CLAUDE.md", "\ufeff" + NOTES.replace("\n", "\r\n"), "utf-16-le")
    write(tmp_path / "c/CLAUDE.md", NOTES, "cp1252")
    assert counts(api.cli("import", tmp_path)) == [9, 0, 0]
    assert {(note["title"], note["content"]) for note in api.recall()} == {
        ("CLAUDE.md", "Café rules."),
        ("Build > Tests", "Run “make”.\n```sh\n# not a heading\n```"),
        ("Build > Deploy", "On Fridays."),
    }
    write(first, NOTES.replace("Fridays", "Mondays"))
    assert counts(api.cli("import", os.path.relpath(first, api.server.home))) == [0, 1, 2]
    assert api.search("Mondays")
    assert api.briefing()["hot_events"] == []


def test_bad_files_are_named_and_the_rest_import(api, tmp_path):
    write(tmp_path / "dated.md", "\ufeff---\ntitle: 2026-03-02\ntags: [a, b]\n---\nText")
    write(tmp_path / ".cursor/rules/ts.mdc", "---\ndescription: Style: types\nglobs: *.ts\n---\nNo any.")
    write(tmp_path / "node_modules/x/README.md", "Not ours")
    write(tmp_path / "broken.md", "---\ntitle: [oops\n---\nText")
    write(tmp_path / "huge.md", "x" * 5_000_000)
    (tmp_path / "link.md").symlink_to(tmp_path / "dated.md")
    skipped = api.cli("import", tmp_path).json["skipped"]
    assert [os.path.basename(each["path"]) for each in skipped] == ["broken.md", "huge.md", "link.md", "node_modules"]
    assert {note["title"] for note in api.recall()} == {"2026-03-02", "Style: types"}


def test_the_markdown_export_reads_back(api, tmp_path):
    odd = {"content": "# One\n\n- id: x\n", "tags": ["t"], "metadata": {"n": 1}}
    api.batch([*(item(kind, **odd) for kind in KINDS), item("lesson", id="12", title="a\nb", source_event_id="e")])
    api.set_state("Ship it")
    assert api.cli("export", f"--target={tmp_path}").json["files_written"] == 7
    other = api.server.client()
    assert counts(other.cli("import", tmp_path)) == [7, 0, 0]
    names = ("id", "kind", "title", "name", "content", "tags", "metadata", "timestamp", "source_event_id")
    before, after = ({r["id"]: [r.get(name) for name in names] for r in each.recall(KINDS)} for each in (api, other))
    assert after == before
    assert other.state()["content"] == "Ship it"


def test_json_lines_go_out_and_in_across_pages(api, new_server, tmp_path):
    api.batch([item(id=f"e{n}", content="Zoë\u2028温室") for n in range(600)])
    target = tmp_path / "out" / "memory.jsonl"
    assert api.cli("export", f"--target={target}").json["lines_written"] == 600
    assert (list(target.parent.iterdir()), target.stat().st_mode & 0o777) == ([target], 0o600)
    piped = api.cli("export", "--format=jsonl").text.encode()
    assert piped == target.read_bytes()
    assert counts(new_server().cli("import", "-", "-u", "copy", stdin=piped)) == [600, 0, 0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_refused_lines_are_named_and_the_rest_import(api, tmp_path, encoding):
    lines = [json.dumps(item(content="Café €"), ensure_ascii=False), "", "{oops", '{"type": "event", "data": {}}']
    error = api.cli("import", write(tmp_path / "in.jsonl", "\r\n".join(lines), encoding)).error
    assert all(part in error for part in ("in.jsonl, line 3", "in.jsonl, line 4", "1 added", "2 failed"))
    assert [event["content"] for event in api.recall()] == ["Café €"]


def test_a_file_of_only_bad_lines_names_them_too(api):
    assert "standard input, line 2" in api.cli("import", "-", stdin=b'\n{"type": "event", "data": {}}').error


def test_git_history_brings_authors_times_and_paths(api, tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=Zoë", "-c", "user.email=zoe@example.com"]
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, env=env, check=True, capture_output=True)

    git("init")
    assert counts(api.cli("import", "--git", tmp_path)) == [0, 0, 0]
    write(tmp_path / "src/café menu.py", "")
    git("add", ".")
    git("commit", "-m", "Add the menu\n\nGuests asked.", "--date=2024-03-02T10:00:00+01:00")
    git("commit", "--allow-empty", "-m", "Release")
    assert counts(api.cli("import", "--git", tmp_path, "--limit=1")) == [1, 0, 0]
    assert counts(api.cli("import", "--git", tmp_path, "--since=2020-01-01")) == [1, 0, 1]
    oldest = api.recall()[-1]
    assert (oldest["title"], oldest["agent"], oldest["files"]) == ("Add the menu", "Zoë", ["src/café menu.py"])
    assert oldest["timestamp"] == "2024-03-02T09:00:00.000Z"


def test_one_user_of_an_original_database_is_imported_and_the_file_is_left_alone(api, tmp_path):
    write_original(path := tmp_path / "old.db")
    before = path.read_bytes()
    assert "'mess', 'next'" in api.cli("import", path).error
    assert counts(api.cli("import", path, "--from-user=mess")) == [13, 0, 0]
    assert counts(api.cli("import", path, "--from-user=mess")) == [0, 0, 13]
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_private_text_that_spans_headings_is_not_imported(api, tmp_path):
    notes = "# Account <private>walrus</private>\nOpen.\n<private>\n\n## Inner\n\nwalrus\n</private>\n"
    assert api.cli("import", write(tmp_path / "notes.md", notes)).json["added"] == 1
    assert "walrus" not in str(api.recall())
