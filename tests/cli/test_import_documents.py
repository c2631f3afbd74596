"""`import` reads the documents that teams keep, and names what it leaves out."""

import json
import os

import pytest

pytestmark = pytest.mark.sqlite_only

RST = "=====\nGuide\n=====\n\nBuild\n-----\nRun::\n\n  Not\n  ---\n\n.. include:: a.txt\n\nShip\n----\n\nOn Fridays.\n"


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def notes(api):
    return {note["title"]: note["content"] for note in api.recall(limit=100)}


def skipped(report):
    return {os.path.basename(each["path"]): each["reason"] for each in report["skipped"]}


def test_every_file_of_a_folder_is_imported_or_named(api, tmp_path):
    read = {
        "a.txt": "\x1b[32mPlain\x1b[0m.",
        "b.rst": RST,
        "README": "Bare.",
        "Heron service.md": "---\nowner: Platform team\n---\n",
    }
    read |= {"Kestrel outage.md": "## Symptoms\nSlow.", "Wren.rst": "Cause\n=====\nDisk.\n\nFix\n===\nMore."}
    left = {"c.pdf": "x", "empty.md": "\n", "requirements.txt": "click", ".cache/d.md": "x"}
    report = api.cli("import", lay_out(tmp_path, read | left)).json
    assert set(skipped(report)) == {"c.pdf", "empty.md", "requirements.txt", ".cache"}
    assert notes(api) == {
        "a.txt": "Plain.",
        "README": "Bare.",
        "Guide > Build": "Run::\n\n  Not\n  ---\n\n.. include:: a.txt",
        "Guide > Ship": "On Fridays.",
        "Heron service.md": "owner: Platform team",
        "Kestrel outage > Symptoms": "Slow.",
        "Wren > Cause": "Disk.",
        "Wren > Fix": "More.",
    }


def test_a_folder_without_documents_fails_and_the_skipped_list_is_bounded(api, tmp_path):
    error = api.cli("import", lay_out(tmp_path, {f"{n}.py": "" for n in range(1005)})).error
    assert all(part in error for part in ("nothing in this folder", "0.py: not Markdown", "995 more"))
    report = api.cli("import", lay_out(tmp_path, {"y.md": "Text", "z.md": ""})).json
    assert (len(report["skipped"]), report["more_skipped"], "z.md" in skipped(report)) == (1000, 6, True)


def test_at_imports_are_followed_only_inside_the_repository(api, tmp_path):
    rules = "See @docs/1.md, @../out.md @link.md @gone.md @.env `@code.md` me@code.md @alice\n```\n@code.md\n```"
    chain = {f"docs/{n}.md": f"@{n + 1}.md @../CLAUDE.md" for n in range(1, 7)}
    unread = {"code.md": "walrus", ".env": "walrus", "../out.md": "walrus", ".git/HEAD": ""}
    repo = lay_out(tmp_path / "repo", {"CLAUDE.md": rules} | chain | unread)
    (repo / "link.md").symlink_to(tmp_path / "out.md")
    reasons = skipped(api.cli("import", repo / "CLAUDE.md").json)
    assert set(notes(api)) == {"CLAUDE.md", "1.md", "2.md", "3.md", "4.md", "5.md"}
    assert set(reasons) == {"out.md", "link.md", "gone.md", ".env", "6.md"}
    assert "outside" in reasons["link.md"]
    report = api.cli("import", repo).json
    assert (report["added"], report["unchanged"]) == (2, 6)


def test_nested_properties_and_imports_inside_tags_are_kept(api, tmp_path):
    files = {
        "CLAUDE.md": "<rules>\n@heron.md\n</rules>\n\n<!--\n@off.md\n-->",
        "heron.md": "---\nport: 80\nowner:\n  team: Platform\n---\n",
        "off.md": "Switched off.",
    }
    api.cli("import", lay_out(tmp_path, files) / "CLAUDE.md")
    assert set(notes(api)) == {"CLAUDE.md", "heron.md"}
    assert notes(api)["heron.md"] == "port: 80\nowner:\n  team: Platform"


def test_a_status_leads_the_titles_that_it_covers(api, tmp_path):
    files = {
        "a.md": "---\nstatus: superseded by ADR-0007\n---\nWe use RabbitMQ for jobs.",
        "b.md": "# B\n## Status\nAccepted\n\nSuperseded by [7](7.md)\n## Decision\nx",
        "c.rst": "C\n===\n\n:Status: Rejected\n\nWhy\n---\nx",
        "d.md": "# D\n**Date:** 2024-01-01 | **Status:** ~~Accepted~~ Deprecated",
        "e.md": "# E\nx\n## Status\n2024-03-01: Withdrawn",
        "f.md": '+++\nstatus = "rejected"\n+++\nx',
        "log.md": "# Log\n## One\n- **Status:** Deprecated\n## Two\nStatus: 404\n```\nstatus: draft\n```",
    }
    api.cli("import", lay_out(tmp_path, files))
    assert set(notes(api)) == {
        "[superseded by ADR-0007] a.md",
        "[Accepted; Superseded by 7] B > Status",
        "[Accepted; Superseded by 7] B > Decision",
        "[Rejected] C",
        "[Rejected] C > Why",
        "[Deprecated] Log > One",
        "Log > Two",
        "[Deprecated] D",
        "[2024-03-01: Withdrawn] E",
        "[2024-03-01: Withdrawn] E > Status",
        "[rejected] f.md",
    }
    assert "superseded by ADR-0007" in api.search("RabbitMQ")[0]["title"]
    assert "superseded by ADR-0007" in str(api.cli("context", "--query=RabbitMQ for jobs").text)


@pytest.mark.parametrize(("encoding", "end"), [("utf-16", "\r\n"), ("cp1252", "\r")])
def test_a_transcript_is_read_however_it_was_saved_and_its_bad_lines_are_named(api, tmp_path, encoding, end):
    row = {"type": "user", "sessionId": "s1", "cwd": str(tmp_path), "message": {"content": "Open the café"}}
    (path := tmp_path / "S1.JSONL").write_bytes(f"{json.dumps(row, ensure_ascii=False)}{end}{{,{end}".encode(encoding))
    report = api.cli("import", path).json
    assert (report["stored"], list(skipped(report))) == (1, ["S1.JSONL, line 2"])
    assert [line["data"]["content"] for line in api.as_admin().export_lines()] == ["Open the café"]
