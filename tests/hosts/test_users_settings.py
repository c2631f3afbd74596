"""Installing and uninstalling lose nothing of the user's, whatever their settings files look like."""

import json
import os
import re
import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
import tomlkit
import yaml
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support.launcher import AGENTMEM

from sidecar.errors import Invalid
from sidecar.hosts.install import changes, jsonc
from sidecar.hosts.install.commands import command_line
from sidecar.hosts.install.entries import Hook, Listed, Named, Slot
from sidecar.hosts.install.table import hosts

pytestmark = pytest.mark.sqlite_only

OURS = command_line([AGENTMEM, "hook", "codex"])
ENCODINGS = [("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff"), ("utf-16-le", "")]
THEIR_COMMANDS = ["say done", "my-agentmem hook x", 'echo "agentmem hook codex ran"', "echo 'é # // [x]'"]


def one(*choices):
    return st.sampled_from(choices)


@contextmanager
def fresh_home():
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, {"HOME": folder}, clear=True):
        yield Path(folder)


def change(name, *, remove=False):
    host = hosts("shop")[name]
    changes.apply(host, plan := changes.plan(host, remove=remove))
    return plan


def snapshot(home):
    """Every name with its mode, its number of hard links, and where it leads or what it holds."""

    def state(path):
        if path.is_symlink():
            return os.readlink(path)
        return (path.stat().st_mode, *([path.stat().st_nlink, path.read_bytes()] if path.is_file() else []))

    return {path: state(path) for path in home.rglob("*") if ".agentmem" not in path.parts}


@st.composite
def their_data(draw, entries):
    """Settings that have something, or something empty, at or above the places where ours go."""
    data = draw(one({}, {"theme": "dark é"}, {"empty": [], "table": {}, "text": "a\n[b]\n# c"})).copy()
    for entry in entries:
        if isinstance(entry, Hook):
            handler = {"command": draw(one(*THEIR_COMMANDS))}
            place, value = entry.place, draw(one([], [handler], [{"hooks": [handler]}], [{"hooks": []}]))
        elif isinstance(entry, Named):
            place, value = (*entry.place[:-1], draw(one("other", "agentmem"))), {"url": "http://127.0.0.1:1/mcp"}
        elif isinstance(entry, Listed | Slot):
            place, value = entry.place, "" if isinstance(entry, Slot) else draw(one([], ["other"]))
        else:
            place, value = ("version",), 1
        parent, depth = data, draw(st.integers(0, len(place)))
        for key in place[: min(depth, len(place) - 1)]:
            parent = parent.setdefault(key, {})
        if depth == len(place):
            parent[place[-1]] = value
    return data


@st.composite
def their_text(draw, data, suffix):
    if not data and draw(st.booleans()):
        return draw(one("", "\n", "// note\n" if "json" in suffix else "# note\n"))
    if suffix == ".toml":
        inline = "".join(f"{key} = {inline_toml(value)}\n" for key, value in data.items())
        text = draw(one(inline, tomlkit.dumps(data), re.sub(r"(?m)^\[", "# note\n  [", tomlkit.dumps(data))))
        return "# note\n" + text + draw(one("", "# note"))
    if suffix == ".yaml":
        text = yaml.safe_dump(data, indent=draw(one(2, 4)), default_flow_style=draw(one(False, True, None)))
        return draw(one("", "# note\n", "---\n")) + re.sub(r"(?m)([:}])$", draw(one(r"\1", r"\1  # note")), text)
    text = json.dumps(data, indent=draw(one(None, 0, 2, 4, "\t")), ensure_ascii=draw(st.booleans()))
    if draw(st.booleans()):
        text = re.sub(r"(?<=[^\[{,\n])(\n\s*[\]}])", r",\1", text)
    return text.replace("\n", draw(one("\n", " // note\n", " /* note */\n"))) + draw(one("", "\n"))


def inline_toml(value):
    if not isinstance(value, dict):
        return json.dumps(value)
    return "{" + ", ".join(f"{key} = {inline_toml(inner)}" for key, inner in value.items()) + "}"


def parse(text, suffix):
    return {".toml": tomllib.loads, ".yaml": yaml.safe_load}.get(suffix, jsonc.parse)(text) or {}


def with_later_setting(text, suffix):
    if suffix == ".toml":
        return text + "\n# note\n[later]\nx = 1\n"
    if suffix == ".yaml" and not re.search(r"(?m)^\{", text):
        return text + "# note\nlater: {x: 1}\n"
    comment = "# note" if suffix == ".yaml" else "// note"
    return re.sub(r"(?m)^\{", f'{{ {comment}\n "later": {{"x": 1}},', text, count=1)


def place_file(draw, home, path, content):
    """Writes the file, perhaps behind a link. With no content there is no file, though there may be a link."""
    elsewhere = Path(tempfile.mkdtemp(dir=home))
    kind = draw(one("plain", "symbolic", "hard", "folder"))
    if kind == "folder" and not path.parent.exists():
        path.parent.parent.mkdir(parents=True, exist_ok=True)
        path.parent.symlink_to(elsewhere)
    if kind == "symbolic" or content is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "symbolic":
        path.symlink_to(elsewhere / "file")
    if content is not None:
        path.write_bytes(content)
        path.chmod(draw(one(0o600, 0o644, 0o664, 0o755)))
        if kind == "hard":
            os.link(path, elsewhere / "file")


@pytest.mark.parametrize("name", hosts())
@settings(
    max_examples=int(os.environ.get("EXAMPLES", 12)),
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],  # shrinking a failure would take minutes
    suppress_health_check=list(HealthCheck),
)
@given(st.data())
def test_the_users_content_links_and_modes_are_as_they_were(name, data):
    draw = data.draw
    with fresh_home() as home:
        files = {}
        for path, entries in hosts("shop")[name].settings.items():
            text = draw(st.none() | their_data(entries).flatmap(lambda value, p=path: their_text(value, p.suffix)))
            encoding, bom = draw(one(*ENCODINGS)) if text and len(text) > 1 else ENCODINGS[0]
            end = draw(one("\n", "\r\n")) if "\n" in (text or "") else "\n"
            content = None if text is None else (bom + text.replace("\n", end)).encode(encoding)
            place_file(draw, home, path, content)
            files[path] = (text or "", encoding, bom, end)
        before = snapshot(home)
        assert change(name)
        assert change(name) == []
        installed = snapshot(home)
        assert all(installed[path][:2] == state[:2] for path, state in before.items())

        edited = draw(st.none() | one(*files))
        if edited:
            text, encoding, bom, end = files[edited]

            def read():
                raw = edited.read_bytes().decode(encoding)
                assert raw.startswith(bom) and "\n" not in raw.replace(end, "")
                return raw.removeprefix(bom).replace(end, "\n")

            edited.write_bytes((bom + with_later_setting(read(), edited.suffix).replace("\n", end)).encode(encoding))
            assert change(name) == []
        change(name, remove=True)
        assert change(name, remove=True) == []
        after = snapshot(home)
        if not edited:
            assert after == before
            return
        left = parse(read(), edited.suffix)
        expected = parse(text, edited.suffix) | {"later": {"x": 1}}
        assert left in (expected, {"version": 1} | expected)  # the version stays for whatever was added
        assert read().count("note") == text.count("note") + 1
        for path, state in before.items():
            assert after[path][:2] == state[:2] if path.exists() and path.samefile(edited) else after[path] == state


@pytest.fixture
def home():
    with fresh_home() as folder:
        yield folder


@pytest.mark.parametrize(
    ("command", "left"),
    [
        ("{} && ./backup-notes.sh", "./backup-notes.sh"),
        ("./first.sh; {} 2>&1 && echo 'a && b'", "./first.sh; echo 'a && b'"),
        ("{} \\\n  && ./after.sh", "./after.sh"),
        ("./first.sh &&\n{}", "./first.sh"),
        ("{} # it's theirs\n./after.sh # that's mine", "./after.sh # that's mine"),
        ("{} # switched off: && ./wipe.sh", None),
        ("tee -a log | {}", "tee -a log"),
        ("{} || notify-send failed", "true || notify-send failed"),
        ("if [ -f x ]; then {}; fi", "if [ -f x ]; then true; fi"),
        ("DEBUG=1 nice {} 2>>log", None),
        ("{} || true", None),
        ("{}", None),
    ],
)
def test_edits_to_our_hook_outlive_an_upgrade_and_the_users_commands_outlive_uninstall(home, command, left):
    def group(command):
        return {"matcher": "Bash", "hooks": [{"type": "command", "command": command, "timeout": 45}]}

    (path := home / ".codex/hooks.json").parent.mkdir()
    path.write_text(json.dumps({"hooks": {"Stop": [group(command.format("'/old place/agentmem' hook codex"))]}}))
    change("codex")
    assert json.loads(path.read_text())["hooks"]["Stop"] == [group(command.format(OURS))]
    assert change("codex") == []  # which is what `doctor` asks
    (note,) = change("codex", remove=True)[-1].notes
    if left:
        assert json.loads(path.read_text()) == {"hooks": {"Stop": [group(left)]}}
        assert note == f"kept your part of the Stop hook: {left}"
    else:
        assert not path.exists()
        assert "with your edits" in note


@pytest.mark.parametrize(
    ("command", "left"),
    [("uvx agentmem hook codex; ./x", "./x"), ("sh -c '/bin/agentmem hook codex && ./x'", "sh -c './x'")],
)
def test_the_users_own_way_to_start_our_hook_is_kept(home, command, left):
    (path := home / ".codex/hooks.json").parent.mkdir()
    path.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [{"command": command}]}]}}))
    change("codex")
    assert json.loads(path.read_text())["hooks"]["Stop"] == [{"hooks": [{"command": command}]}]
    change("codex", remove=True)
    assert json.loads(path.read_text()) == {"hooks": {"Stop": [{"hooks": [{"command": left}]}]}}


@pytest.mark.parametrize("theirs", ["", '\n[mcp_servers.agentmem]\nurl = "http://127.0.0.1:1/mcp"\n'])
def test_a_toml_comment_stays_above_its_table(home, theirs):
    (path := home / ".codex/config.toml").parent.mkdir()
    path.write_text('model = "m"\n' + theirs)
    change("codex")
    path.write_text(path.read_text() + (later := '\n# later\n[profiles.fast]\nmodel = "f"\n'))
    change("codex", remove=True)
    assert path.read_text() == 'model = "m"\n' + later + theirs


@pytest.mark.parametrize("name", ["gemini", "grok", "hermes"])
def test_a_comment_inside_our_entry_is_kept(home, name):
    change(name)
    path = next(iter(hosts()[name].settings))
    comment = "// mine" if name == "gemini" else "# mine"
    path.write_text(re.sub(r"(?m)(command.*)$", rf"\1 {comment}", path.read_text(), count=1))
    change(name, remove=True)
    assert comment in path.read_text()
    assert parse(path.read_text(), path.suffix) == {}


def test_the_users_variables_for_the_bridge_outlive_an_install(home):
    change("claude-desktop")
    (path,) = hosts()["claude-desktop"].settings
    path.write_text(path.read_text().replace('"shop"', '"old", "HTTPS_PROXY": "mine"'))
    change("claude-desktop")
    env = json.loads(path.read_text())["mcpServers"]["agentmem"]["env"]
    assert env == {"AGENTMEM_PROJECT": "shop", "HTTPS_PROXY": "mine"}


def test_a_change_that_a_yaml_alias_would_repeat_is_refused(home):
    (path := home / ".hermes/config.yaml").parent.mkdir()
    path.write_text("mcp_servers: &all\n  other: {command: x}\ncopy: *all\n")
    with pytest.raises(Invalid, match="without changing other settings"):
        change("hermes")
