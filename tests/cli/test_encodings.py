"""Files give the same memories in every encoding, through the command and through REST."""

import json

import pytest
from support.replies import contents, ok

from sidecar.files import LineDecoder, decode, replacing

pytestmark = pytest.mark.sqlite_only

TEXTS = ["Café opens at nine", "The sign says „groß“"]
UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
SAVED_AS = [("cp1252", ""), *((encoding, bom) for encoding in UNICODE for bom in ("", "\ufeff"))]
every_encoding = pytest.mark.parametrize(("encoding", "bom"), SAVED_AS)


@every_encoding
def test_json_lines_import_alike_by_command_and_by_rest(api, tmp_path, encoding, bom):
    source, by_rest = api.server.client(), api.server.client()
    for text in TEXTS:
        source.store(content=text)
    lines = [json.dumps(line, ensure_ascii=False) + "\r\n" for line in source.export_lines()]
    (file := tmp_path / "memory.jsonl").write_bytes((bom + "".join(lines)).encode(encoding))

    reports = [
        api.cli("import", file).json,
        ok(by_rest.post("import", file.read_bytes(), {"Content-Type": "application/x-ndjson"})),
    ]
    assert [(report["added"], report["failed"]) for report in reports] == [(2, 0), (2, 0)]
    assert sorted(contents(api.recall())) == sorted(contents(by_rest.recall())) == TEXTS


@every_encoding
def test_markdown_is_imported_in_every_encoding(api, tmp_path, encoding, bom):
    (file := tmp_path / "notes.md").write_bytes(f"{bom}# Hours\r\n\r\n{TEXTS[1]}\r\n".encode(encoding))
    assert api.cli("import", file).json["added"] == 1
    assert TEXTS[1] in api.recall()[0]["content"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_agents_md_keeps_its_encoding_and_permissions(api, tmp_path, encoding):
    (file := tmp_path / "AGENTS.md").write_bytes(before := "# Café\r\n".encode(encoding))
    file.chmod(0o664)
    export = ("export", "--format=agents-md", f"--target={file}")
    assert [api.cli(*export).json["changed"] for _ in range(2)] == [True, False]
    assert file.read_bytes().startswith(before)
    assert file.read_bytes().decode(encoding).endswith("<!-- agentmem:end -->\r\n")
    assert file.stat().st_mode & 0o777 == 0o664


@every_encoding
def test_a_stream_may_be_cut_at_any_byte(encoding, bom):
    decoder, data = LineDecoder(10), f"{bom}Café\r\n{'x' * 30}\n\ngroß\rend".encode(encoding)
    lines = [line for byte in data for line in decoder.feed(bytes([byte]))]
    assert [*lines, *decoder.feed(b"", final=True)] == ["Café", None, "", "groß", "end"]


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    def write_half():
        with replacing(path) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    (path := tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_no_bom_whatever_it_starts_with(encoding):
    assert decode("“Ledger” notes".encode(encoding)) == "“Ledger” notes"
