"""The Markdown export."""

from pathlib import PurePosixPath

import pytest
from support.samples import KINDS, ago, item


def test_each_record_is_one_file_headed_by_its_title(api):
    api.store("event", id="e1", title="Chose SQLite", content="One file is enough.")
    api.store("lesson", id="l1", title="Retries hid it", source_event_id="e1")
    api.store("entity")
    api.store("principle", source_lessons=["l1"])
    api.store("summary")
    api.set_state("Ship it")
    files = api.export()
    titles = {
        "events/e1.md": "Chose SQLite",
        "lessons/l1.md": "Retries hid it",
        "entities/services/billing.md": "billing",
        "principles/keep-notes.md": "keep-notes",
        "summaries/weeks/2026-W10.md": "2026-W10",
    }
    assert set(files) == {*titles, "state.md"}
    for path, title in titles.items():
        heading = files[path].splitlines()[0]
        assert heading.startswith("# ")
        assert title in heading
    assert "One file is enough." in files["events/e1.md"]
    assert "Ship it" in files["state.md"]
    assert "[[../lessons/l1]]" in files["principles/keep-notes.md"]


def test_an_export_is_narrowed_by_kind_and_time(api):
    api.batch([item(id="new"), item(id="old", timestamp=ago(days=9)), item("lesson", id="l"), item("entity")])
    assert set(api.export(types="events,lessons")) == {"events/new.md", "events/old.md", "lessons/l.md"}
    assert set(api.export(types="events", since=ago(days=1))) == {"events/new.md"}


@pytest.mark.slow
def test_a_large_export_is_complete(api):
    for _ in range(2):
        api.batch([item() for _ in range(600)])
    assert len(api.export()) == 1200


def test_the_cli_writes_the_files(api, tmp_path):
    api.batch([item(kind, content="Zoë 温室") for kind in KINDS])
    reply = api.server.cli("export", "-u", api.project, f"--target={tmp_path}").json
    assert reply == {"files_written": 5, "path": str(tmp_path)}
    written = {str(p.relative_to(tmp_path)): p.read_text(encoding="utf-8") for p in tmp_path.rglob("*.md")}
    assert written == api.export()


def test_awkward_names_neither_leave_the_target_nor_collide(api, tmp_path):
    target = tmp_path / "a" / "b" / "c" / "target"
    names = ["../../up", str(tmp_path / "absolute"), "..\\..\\up", "..", "a/b", "a_b", "a-b", "A-B", "北" * 120]
    api.batch([item("entity", type="../..", name=name, content=f"text {n}") for n, name in enumerate(names)])
    api.batch([item(id=name) for name in names])
    paths = [PurePosixPath(path) for path in api.export()]
    assert len(paths) == 2 * len(names)
    assert not any(path.is_absolute() or ".." in path.parts for path in paths)

    assert api.cli("export", f"--target={target}").json["files_written"] == 2 * len(names)
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len({str(path).casefold() for path in written}) == 2 * len(names)
    assert all(path.is_relative_to(target) for path in written)


def test_a_link_in_the_target_is_not_followed_out_of_it(api, tmp_path):
    target, outside = tmp_path / "target", tmp_path / "outside"
    target.mkdir()
    outside.mkdir()
    (target / "events").symlink_to(outside)
    api.store()
    assert "events" in api.cli("export", f"--target={target}").error
    assert list(outside.iterdir()) == []
