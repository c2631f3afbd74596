"""Properties of our own parsers, on input built from their grammars, and the inputs that once broke them.

The suite runs a few examples, the same every time. For a long run that prints its counts:

    FUZZ_EXAMPLES=3000 FUZZ_SEED=7 tests/run tests/fuzz/test_fuzz.py -n 0 --hypothesis-show-statistics
"""

import json
import os
import re
import string
import sys
import unicodedata
from datetime import UTC, date, datetime, timedelta, timezone
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, assume, given, seed, settings
from hypothesis import strategies as st
from support.replies import ids
from support.samples import REQUIRED
from support.tokens import PLACES, TOKENS

from sidecar.cli.importing import front_matter, sections
from sidecar.cli.importing import markdown as notes
from sidecar.cli.importing.source import Line, Skipped
from sidecar.client.repository import Repo
from sidecar.dates import calendar, time
from sidecar.errors import Invalid
from sidecar.hosts import calls, dialects, events, transcripts
from sidecar.hosts.install import jsonc
from sidecar.memory.inputs import validate
from sidecar.memory.kinds import KINDS
from sidecar.records import markdown
from sidecar.search import periods
from sidecar.search.query import Query
from sidecar.sessions import failures
from sidecar.sessions.observations import Observation
from sidecar.text import terms, values
from sidecar.text.redaction import redact, redact_json

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 30))
SEED = int(os.environ.get("FUZZ_SEED", 0))
NOW = time.parse("2026-07-09T10:51:00Z")
SECRET = TOKENS["github-token"]


def fuzz(*strategies):
    """Hypothesis fills the last arguments of the test, and pytest the rest."""
    limits = settings(max_examples=EXAMPLES, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    return lambda test: seed(SEED)(limits(given(*strategies)(test)))


def one(*choices):
    return st.sampled_from(choices)


def soup(*pieces, most=12, between=("", " ")):
    """Text made mostly of these pieces of a grammar, in any order."""
    piece = st.one_of(one(*pieces), one(*pieces).map(str), one(*pieces).map(str), ODD, st.text(max_size=4))
    return st.lists(st.tuples(piece, one(*between)).map("".join), max_size=most).map("".join)


def json_of(leaves, names):
    return st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3), max_leaves=6
    )


ODD = one(*"\0\t\n\r\x1c\x85\xa0\u2028\u0301\u200d\ufeffİßſﬁﷺ²٣中ก😀\\\"'")
WORD = st.text(string.ascii_lowercase, min_size=3, max_size=8).map("zq{}".format)
SCALAR = one(None, True, False, 0, -1, 2**64, 1.5, "", " ", "null", "1", "[", "//", "/*") | st.text(max_size=6)
JSON = json_of(SCALAR, st.text(max_size=3))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz").resolve()


# Queries

WHEN = "in on last this past of ago few ten a 0 00 29 31st 999 Feb may Sept. 1900 2024 2026-13 2026-02-30 2026-00"
WHEN += " day weeks month years today yesterday monday"
QUERY = soup(*WHEN.split(), *'"“”*-_./:#(', "AND", "NEAR(", "c++", "v1.2.3", "maxBatch", "n't", "Ada", "what", "a.b's")


@fuzz(QUERY)
def test_any_text_is_a_query_that_matches_itself(text):
    query = Query.parse(text)
    assert all(query.terms + query.prefixes)
    assert len(set(query.terms)) == len(query.terms)
    assert query.has_phrases(text)


@fuzz(QUERY, WORD, QUERY)
def test_a_word_keeps_its_terms_whatever_is_around_it(before, word, after):
    text = f"{before} {word} {after}"
    found = terms.terms(text)
    assert terms.stem(word) in found
    assert terms.stem(word) in Query.parse(text).terms
    assert " ".join(found).split() == found  # they are stored between spaces


@fuzz(st.lists(WORD, min_size=1, max_size=4), WORD)
def test_quotes_make_a_phrase_and_a_star_a_prefix(words, prefix):
    query = Query.parse(f'"{" ".join(words)}" {prefix}*')
    assert (query.phrases, query.prefixes) == ([" ".join(words)], [prefix])
    assert query.has_phrases(", ".join(words).upper())
    assert not query.has_phrases(" x ".join(words) + "x")


@fuzz(soup(*WHEN.split(), between=" "), WORD, st.integers(0, 200 * 365 * time.DAY))
def test_periods_run_forwards_and_leave_the_subject(text, word, now):
    found, rest = periods.find(f"{text} {word}", now)
    assert all(start < end for start, end in found)
    assert rest.endswith(word)
    assert found or rest == f"{text} {word}"


@fuzz(st.dates(date(1900, 1, 1), date(2099, 12, 31)), one("{0}", "{1} {2} {3}", "{2} {1}th, {3}", "on {1} of {2} {3}"))
def test_a_day_is_found_however_it_is_written(day, form):
    start = time.parse(day.isoformat())
    assert periods.find(form.format(day, day.day, time.MONTHS[day.month - 1], day.year), NOW)[0] == [
        (start, start + time.DAY)
    ]


@pytest.mark.slow
def test_no_cue_in_a_query_makes_a_search_fail(api):
    authors = ["Ada", "a.b", "c++", "(", "the", "中", "may", "Ada Lovelace", "\\", "😀", "ß"]
    stored = [api.store(agent=name, content=" ".join(["walrus", *authors]))["id"] for name in authors]

    @fuzz(soup(*authors, *WHEN.split(), "'s", "*", most=6))
    def check(text):
        assert set(ids(api.search(f"walrus {text}".replace('"', ""), limit=100, min_relevance=0))) == set(stored)

    check()


@fuzz(soup("e\u0301", "\u0316", "\u0f73", "\uff9e", "\u1100\u1161", "─" * 70 + " ", most=8), one("NFC", "NFKC", "NFKD"))
def test_normalising_in_pieces_changes_no_ordinary_text(text, form):
    assert values.normalised(form, text) == unicodedata.normalize(form, text)


def test_every_run_of_marks_is_normalised_in_pieces():
    """Sorting a whole run takes quadratic time. If it is sorted in pieces, the marks of one class do not all meet."""
    decomposed = {each: unicodedata.normalize("NFKD", each) for each in map(chr, range(0x20000))}
    for mark in (each for each, parts in decomposed.items() if all(map(unicodedata.combining, parts))):
        run = f"\u0345{mark}\u0334" * 30
        assert values.normalised("NFKD", run) != unicodedata.normalize("NFKD", run), hex(ord(mark))
    assert terms.fold("\u0f73" * 200).count("\u0f72\u0f71") > 0


# Times

INSTANT = st.datetimes(datetime(1, 1, 2), datetime(9999, 12, 30), timezones=st.just(UTC))  # noqa: DTZ001
TIME = st.tuples(
    one("0001", "9999", "2026", "1", "٢٠٢٦", "17000", ""),
    one("-01-01", "-12-31", "1231", "-W52-5", "W525", "W01", "-02-30", "-03", "00000", "/07/2026", ""),
    one("T", "t", " ", "", "-", "+", "1", "."),
    one("", "", "23", "23:59", "235959", "24:00", "00:00:00.0000001", "23:59:60", "99999y", "d"),
    one("", "", "Z", "+23:59", "-23:59", "+00:00:00.5", "\0"),
).map("".join)


@fuzz(INSTANT, st.integers(-1439, 1439), one("T", " "))
def test_an_instant_is_read_back_from_any_zone(moment, minutes, separator):
    instant = time.from_datetime(moment)
    assert time.parse(time.iso(instant)) == instant
    written = moment.astimezone(timezone(timedelta(minutes=minutes))).isoformat(separator)
    assert time.parse(written) == time.parse(written, end_of_day=True) == instant


@fuzz(st.integers(10**11, 10**13 - 1))
def test_epoch_seconds_and_milliseconds_agree(instant):
    assert time.parse(str(instant)) == time.parse(f"{instant // 1000}.{instant % 1000:03}") == instant


@fuzz(TIME | st.text(), one(time.parse, time.parse_deadline, lambda text: time.parse(text, end_of_day=True)))
def test_a_time_is_refused_with_advice_or_can_be_written(text, parse):
    try:
        instant = parse(text)
    except ValueError as error:
        assert re.search("is not a time like|is ambiguous", str(error))
    else:
        assert time.parse(time.iso(instant)) == instant


@pytest.mark.parametrize("text", ["2026-03-02+02:00", "2026-03-02-05:00", "20260302110", "2026-03-02.10"])
def test_an_offset_or_a_digit_after_a_date_is_not_taken_for_the_hour(text):
    with pytest.raises(ValueError, match="is not a time"):
        time.parse(text)


def test_only_a_date_alone_runs_to_the_end_of_its_day():
    assert time.iso(time.parse("2026W10T10", end_of_day=True)) == "2026-03-02T10:00:00.000Z"
    assert time.iso(time.parse("20260302", end_of_day=True)) == "2026-03-02T23:59:59.999Z"


ZONE = one("UTC", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Kiritimati", "Etc/GMT+12", "Europe/Oslo")


@fuzz(st.dates(date(1000, 1, 7), date(2999, 12, 24)), one(calendar.day, calendar.week, calendar.month), ZONE)
def test_a_period_is_read_back_and_its_days_tile_it(on, holding, zone):
    period = holding(on)
    assert calendar.parse(period.name) == period
    assert period.first <= on <= period.last
    days = [day.bounds(zone) for day in period.days()]
    assert (days[0][0], days[-1][1]) == period.bounds(zone)
    assert all(last + 1 == first for (_, last), (first, _) in pairwise(days))


@fuzz(st.from_regex(r"\d{4}-W?\d\d(-\d\d)?", fullmatch=True) | TIME | one("2025-W53", "1000-W01", "2999-12"))
def test_a_period_is_refused_with_advice_or_keeps_its_name(name):
    try:
        assert calendar.parse(name).name == name
    except ValueError as error:
        assert "is not a period like" in str(error)


# Markdown

BLOCKS = ("# {}", "## {} ##", "###### {}", "{}\n===", "{}\n---", "> # {}", "- # {}", "    # {}", "{}", "[{}]: x")
BLOCKS += (
    "```{}",
    "~~~ {}",
    "<div>{}",
    "<!-- {}",
    "--> {}",
    "1. {}",
    "\t{}",
    "#{}",
    "{}\x0c",
    "{}\u2028# x",
    "> {}\n>",
)
YAML = ("a", "[a, b]", "[", "{a: b}", "*x", "&x [*x]", "&x a", "!!int a", "|\n  a", "? [a]\n: b", "a: b", "'", "")
YAML += ('"\\ud800"', '"\\0"', '"\\UFFFFFFFF"', '"\\U00110000"', "2026-03-02", "0001-01-01T00:00+01:00", "x" * 600)
FIELD = st.tuples(
    one("title", "name", "description", "tags", "date", "globs", "type"), one(*YAML) | st.text(max_size=5)
)
FRONT = st.lists(FIELD.map(": ".join), min_size=1, max_size=3).map(lambda lines: "---\n" + "\n".join(lines) + "\n---\n")
BODY = soup(*BLOCKS, "#", "---", SECRET, between=("\n", "\n\n"), most=6)


def imported(folder: Path, data: bytes):
    (path := folder / "note.md").write_bytes(data)
    return [item for item in notes.read(path).items if isinstance(item, Line | Skipped)]


@fuzz(st.lists(st.tuples(one(*BLOCKS), one("\n", "\n\n")), max_size=10))
def test_splitting_at_headings_loses_nothing_and_keeps_the_order(blocks):
    words = [f"w{number}w" for number in range(len(blocks))]
    found = list(
        sections.split("".join(form.format(word) + end for word, (form, end) in zip(words, blocks, strict=True)))
    )
    assert set(re.findall(r"w\d+w", " ".join(" ".join([*each.headings, each.content]) for each in found))) == set(words)
    in_content = re.findall(r"w\d+w", " ".join(each.content for each in found))
    assert in_content == [word for word in words if word in in_content]


@fuzz(FRONT | BODY, BODY)
def test_front_matter_is_refused_or_split_off_at_a_line_end(front, body):
    try:
        fields, rest, lines = front_matter.split(front + body)
    except Invalid as problem:
        assert problem.message.startswith("broken front matter")
    else:
        assert isinstance(fields, dict)
        assert (front + body).endswith(rest)
        assert lines + rest.count("\n") == (front + body).count("\n")


@fuzz(FRONT | st.just(""), BODY | st.just(""), one("utf-8", "utf-8-sig", "utf-16"))
def test_a_note_is_skipped_or_becomes_events_that_the_server_takes(folder, front, body, encoding):
    lines = [item.value["data"] for item in imported(folder, (front + body).encode(encoding)) if isinstance(item, Line)]
    assert len(set(ids(lines))) == len(lines)
    for data in lines:
        assert validate(KINDS["event"].fields, values.clean(data)).content


@fuzz(one(*KINDS), soup("# ", "- id: a", "[[../a]]", "NaN", "1", between=("", "\n", "\n\n")), JSON)
def test_an_exported_record_is_read_back(kind, text, value):
    fields = REQUIRED[kind] | {"content": text, "metadata": {"a": value}, "agent": text, "tags": [text]}
    fields |= {"title": text} if "title" in fields else {"value": value} if kind == "fact" else {}
    record = SimpleNamespace(kind=kind, id=text, title=text, content=text, fields=fields)
    read = markdown.parse(markdown.render(record, [("sources", "events/a")], 1))
    assert read["type"] == kind
    assert {name: read["data"][name] for name in ("id", *fields)} == {"id": text, **fields}


@fuzz(st.lists(st.tuples(one("kind", "id", "value", "tags"), JSON.map(json.dumps) | one("NaN", "[1e999]", "event"))))
def test_an_edited_export_is_a_record_or_plain_markdown(listed):
    read = markdown.parse("# A\n\n- id: a\n- kind: fact" + "".join(f"\n- {name}: {value}" for name, value in listed))
    assert read is None or read["data"].keys() <= KINDS[read["type"]].fields.model_fields.keys()


@pytest.mark.parametrize("escape", ["\\UFFFFFFFF", "\\U00110000"])
def test_an_escape_beyond_unicode_skips_the_note(folder, escape):
    (skipped,) = imported(folder, f'---\ntitle: "{escape}"\n---\nText'.encode())
    assert skipped.reason == "broken front matter: not valid YAML"


def test_an_escaped_lone_surrogate_in_front_matter_is_replaced(folder):
    (line,) = imported(folder, b'---\ndescription: "a\\ud800"\n---\n')
    assert line.value["data"]["content"] == "a\ufffd"


def test_an_export_whose_kind_is_a_list_is_plain_markdown():
    assert markdown.parse("# A\n\n- id: a\n- kind: fact\n- kind: []\n\nText") is None


# Hook payloads

SAID = soup(
    SECRET, "<private>", "<hook_context>", "</hook_context>", "agentmem", "Exit code: 1", "{", " " * 300, most=4
)
PATH = one("src/a.py", "../a", " ", "\0", "\ud800", "~nobody/a", ".", ".\\", SECRET, "a" * 600)
AT = one("2026-07-09T10:51:00Z", "2026-07-09", f"2026-{SECRET}") | TIME


def shaped(**fields):
    """An object in which each of these fields is as described, absent, or any JSON at all."""
    wrong = st.dictionaries(one(*fields), JSON | st.just(ABSENT), max_size=2)
    whole = st.builds(dict.__or__, st.fixed_dictionaries(fields), wrong)
    return whole.map(lambda made: {name: value for name, value in made.items() if value is not ABSENT})


def or_as_text(objects):
    return objects | objects.map(json.dumps) | SAID


ABSENT = object()
TOOL = one("Bash", "shell", "Read", "Edit", "apply_patch", "mcp__agentmem__store")
GIVEN = or_as_text(
    shaped(command=SAID | st.lists(SAID, max_size=2), file_path=PATH, patch=PATH.map("*** Add File: {}".format))
)
RESULT = or_as_text(shaped(stdout=SAID, exit_code=one(0, 1), error=SCALAR, metadata=JSON))
EVENT = shaped(
    kind=one("prompt", "command", "file", "end"), text=SAID, output=SAID, ok=st.booleans(), path=PATH, at=AT, id=SAID
)
PAYLOAD = shaped(
    hook_event_name=one("SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "preInvocation")
    | one("SubagentStart", "PreToolUse", "PostCompact", "Stop"),
    agent_id=st.none() | SAID,
    compact_summary=SAID,
    last_assistant_message=SAID,
    workspace_roots=st.just(["/repo"]),
    transcript_path=PATH,
    prompt=SAID,
    source=SAID,
    tool_name=TOOL,
    tool_input=GIVEN,
    tool_response=RESULT,
    toolCall=st.none(),
    events=st.lists(EVENT, max_size=2),
)
BLOCK = shaped(type=one("tool_use", "text"), id=one("a"), tool_use_id=one("a"), name=TOOL, input=GIVEN, text=SAID)
CLAUDE_ROW = shaped(
    type=one("user", "assistant"),
    timestamp=AT,
    gitBranch=SAID,
    message=shaped(content=SAID | st.lists(BLOCK, max_size=2)),
)
CODEX_ROW = st.one_of(
    shaped(type=one("event_msg"), timestamp=AT, payload=shaped(type=one("user_message"), message=SAID, item=JSON)),
    shaped(
        type=one("response_item"),
        payload=shaped(
            type=one("function_call", "function_call_output"),
            call_id=one("a"),
            name=TOOL,
            arguments=GIVEN,
            output=RESULT,
        ),
    ),
)


def assert_fit_to_send(prepared):
    """The server refuses a whole delivery for one bad event."""
    for event in prepared:
        validate(Observation, values.clean(event))
        assert not re.search(rf"(?<![A-Za-z0-9]){SECRET}", " ".join(map(str, event.values())))


@fuzz(one(*dialects.HOSTS), PAYLOAD)
def test_any_payload_gives_events_that_the_server_takes(folder, host, payload):
    firing = dialects.HookCall(host, "", payload)
    assert all(isinstance(each, str) and each for each in firing.folders)
    assert_fit_to_send(events.prepare(firing.events(), Repo(str(folder), str(folder / ".git")), str(folder), None))
    assert "a note" in firing.answer("a note")


@fuzz(
    st.tuples(one("claude-code"), st.lists(CLAUDE_ROW, max_size=3))
    | st.tuples(one("codex"), st.lists(CODEX_ROW, max_size=3))
)
def test_any_transcript_gives_events_that_the_server_takes(folder, written):
    host, rows = written
    (path := folder / "transcript.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows) + '{"type": "us')
    assert_fit_to_send(transcripts.Transcript(str(path), host, "session", str(folder)).events())


@fuzz(soup("Error: ", "error:", "E   ", "\x1b[31m", "/a/b.py:1:2: ", "0x1f", "not found", "no such key", between=" \n"))
def test_a_failure_is_one_line_and_ignores_colour_and_repeats(output):
    found = failures.recognise(output)
    assert found == failures.recognise(f"\x1b[1m{output}\n\x1b[0m{output}")
    assert found is None or found.line.splitlines() == [found.line]


@fuzz(st.lists(WORD, min_size=1, max_size=4), st.integers(1, 10**6), INSTANT)
def test_a_failure_is_the_same_in_any_folder_line_and_run(folders, number, moment):
    form = "/{0}/app.py:{1}: error: cannot open '/{0}/rules.toml' at {2} (pid {1})"
    expected = failures.recognise(form.format("home", 1, "2026-01-01T00:00:00Z"))
    assert expected is not None
    assert failures.recognise(form.format("/".join(folders), number, time.iso(time.from_datetime(moment)))) == expected


@fuzz(AT)
def test_the_server_can_read_any_time_that_a_hook_passes_on(at):
    assert_fit_to_send(events.prepare([{"kind": "end", "at": at}], None, "", None))


@pytest.mark.parametrize("at", ["2026-13-45", "2026W10", "2026-07-09 at noon", "0001-01-01T00:00+01:00", "٢٠٢٦-07-09"])
def test_an_unreadable_time_becomes_now_instead_of_costing_the_delivery(at):
    (event,) = events.prepare([{"kind": "prompt", "text": "Hello", "at": at}], None, "", None)
    assert abs(time.parse(event["at"]) - time.now()) < time.HOUR


def test_no_blank_id_or_path_is_sent(folder):
    given = [{"kind": "file", "path": " ", "id": " " * 300 + "a", "at": "2026-07-09"}]
    (event,) = events.prepare(given, Repo(str(folder), ""), str(folder), None)
    assert event == {"kind": "tool", "at": "2026-07-09", "id": "a", "repository": event["repository"]}


@pytest.mark.parametrize("wrong", [7, {"a": 1}, "/repo", [None]])
def test_a_field_that_should_be_a_list_and_is_not_is_ignored(wrong):
    assert dialects.HookCall("cursor", "", {"workspace_roots": wrong}).folders == []
    assert dialects.HookCall("opencode", "", {"events": wrong}).events() == []


def test_output_that_looks_like_bottomless_json_is_only_text():
    output = '{"a":' * sys.getrecursionlimit() * 100
    assert calls.observe("Bash", {"command": "cat deep"}, output, False)[0]["output"] == output


def test_a_transcript_path_that_no_file_can_have_gives_nothing():
    assert transcripts.last_turn("a\0b") == {}


@pytest.mark.parametrize("before", ["A=1;B=2 ", "A=$(date) B=(x) ", "a=;" * 50 + "b= ", f"A={'x' * 5000} "], ids=len)
def test_our_own_command_is_recognised_after_any_variables(before):
    assert (
        events.prepare([{"kind": "command", "text": f"{before}agentmem session"}], None, "", None)[0]["kind"] == "tool"
    )


# JSON with comments

GAP = one(
    "", "", " ", "\n", "\r\n", "\n\t", " // note, } \n", "/* note ] */", "/* // note\n */", "//\n", "/* // note */ "
)


@st.composite
def jsonc_text(draw, value):
    """The value as a person may write it, with comments, bare keys, single quotes and trailing commas."""

    def spaced(text):
        return draw(GAP) + text + draw(GAP)

    def name(key):
        return draw(one(key, f"'{key}'", f'"{key}"')) if re.fullmatch("[a-z]+", key) else json.dumps(key)

    def written(node):
        if isinstance(node, dict):
            ends, parts = "{}", [f"{spaced(name(key))}:{written(each)}" for key, each in node.items()]
        elif isinstance(node, list):
            ends, parts = "[]", [written(each) for each in node]
        else:
            return spaced(json.dumps(node, ensure_ascii=draw(st.booleans())))
        return spaced(ends[0] + ",".join(parts) + (draw(one("", ",")) if parts else "") + draw(GAP) + ends[1])

    return written(value)


KEY = one("a", "b", "hooks", "a b", "//", "é")
SETTINGS = st.dictionaries(KEY, json_of(one(1, None, "a", "//", "/* a", "'\"\\\n", "\u2028"), KEY), max_size=3)


@fuzz(SETTINGS, JSON, st.data())
def test_editing_settings_changes_one_value_and_keeps_the_comments(value, new, data):
    text = data.draw(jsonc_text(value))
    assert jsonc.parse(text) == value
    path, parent = (), value
    while inner := [
        key for key in keys_of(parent) if isinstance(parent[key], dict | list) and data.draw(st.booleans())
    ]:
        path, parent = (*path, inner[0]), parent[inner[0]]
    added = "new" if isinstance(parent, dict) else len(parent)
    key = data.draw(one(added, *keys_of(parent)))
    changed = jsonc.put(text, (*path, key), new)
    if key == added:
        assert changed.count("note") == text.count("note") + json.dumps(new).count("note")
        assert jsonc.parse(jsonc.drop(changed, (*path, key))) == value
        parent.append(new) if isinstance(parent, list) else parent.update(new=new)
    parent[key] = new
    assert jsonc.parse(changed) == value
    del parent[key]
    assert jsonc.parse(jsonc.drop(changed if key == added else text, (*path, key))) == value


def keys_of(node):
    return list(node) if isinstance(node, dict) else list(range(len(node)))


@fuzz(soup(*"{}[]:,'\"", "a", "1", "null", "//", "/*", "*/", '"a"', "\\u12", most=8) | JSON.map(json.dumps))
def test_settings_are_read_as_json_reads_them_or_refused_by_line(text):
    try:
        expected = [json.loads(text)]
    except ValueError:
        expected = []
    try:
        read = jsonc.parse(text)
    except ValueError as error:
        assert re.fullmatch(r"not valid JSON at line \d+", str(error))
        assert not expected or text.count(":") > 1  # a repeated key is refused
    else:
        assert expected in ([], [read])


# Redaction

NEAR_SECRETS = soup(
    *("password", "token", "API_KEY", "--secret", "Authorization", "Bearer", "curl -u a", "mysql -p", "a://b", "@c"),
    *"=:\"'\\,;&.-",
    *("\\n", "[REDACTED:secret]", "[REDACTED:", "<private>", "</private>", "hunter22", "$X", "eyJ", "sk-", SECRET),
    *TOKENS["private-key"].splitlines(),
    between=("", "", " ", "\n"),
)
AROUND = (
    "credentials=Login({} )",
    "secret: {{{} }}",
    "secret: {}",
    "token: 'see {} '",
    "--secret {}",
    "Authorization: {}",
)
PASSWORD = st.text(string.ascii_letters + string.digits, min_size=8, max_size=20).map("k7Q{}9z".format)


@fuzz(NEAR_SECRETS)
def test_redacting_twice_is_redacting_once_and_every_change_is_reported(text):
    once, kinds = redact(text)
    assert redact(once) == (once, [])
    assert bool(kinds) == (once != text)


@fuzz(NEAR_SECRETS, one(*TOKENS.values()), NEAR_SECRETS, one(*" \n\"'=(", "\\n", "%3D", "中"), one(*" \n\"',)中"))
def test_a_token_never_survives(before, token, after, left, right):
    text = f"{before}{left}{token}{right}{after}"
    assume(text.count(token) == 1)
    assert token not in redact(text)[0]
    assert json.dumps(token)[1:-1] not in json.dumps(redact_json({text: [{"a": text}]})[0])


@fuzz(NEAR_SECRETS, one(*PLACES), PASSWORD, NEAR_SECRETS, one("\n", " "))
def test_a_named_password_never_survives(before, place, password, after, gap):
    assume("xxxx" not in password.lower())  # which marks a placeholder
    assert password not in redact(f"{before}{gap}{place.format(password)}{gap}{after}")[0]


@fuzz(st.lists(WORD, max_size=4).map(" ".join), one(*TOKENS), st.lists(WORD, max_size=4).map(" ".join))
def test_the_words_around_a_token_stay(before, kind, after):
    assert redact(f"{before} {TOKENS[kind]} {after}") == (f"{before} [REDACTED:{kind}] {after}", [kind])


@fuzz(json_of(SCALAR | NEAR_SECRETS, one("password", "a", "token", SECRET, SECRET + "a", "[REDACTED:github-token]")))
def test_redacted_json_keeps_its_shape_and_stays_as_it_is(value):
    def shape(node):
        if isinstance(node, dict | list):
            return type(node), [shape(node[key]) for key in keys_of(node)]
        return str if isinstance(node, str) else node

    once, _ = redact_json(value)
    assert shape(once) == shape(value)
    assert redact_json(once) == (once, [])


@fuzz(st.lists(one(*AROUND), min_size=1, max_size=2), one(*PLACES), PASSWORD)
def test_a_named_password_never_survives_inside_another_value(around, place, password):
    assume("xxxx" not in password.lower())
    text = place.format(password)
    for form in around:
        text = form.format(text)
    assert password not in redact(text)[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('credentials=Login(token="k7Qabc9z")', 'credentials=Login(token="[REDACTED:secret]")'),
        ("secret: {password: k7Qabc9z}", "secret: {password: [REDACTED:password]}"),
        ('token: "run with password=k7Qabc9z"', 'token: "run with password=[REDACTED:password]"'),
        ("secret: password: k7Qabc9z", "secret: [REDACTED:secret] [REDACTED:password]"),
        ('Authorization: api_key="k7Qabc9z"', 'Authorization: [REDACTED:authorization]"[REDACTED:secret]"'),
        ("https://x-access-token:k7Qabc9z@host/a", "https://x-access-token:[REDACTED:password]@host/a"),
        ("TOKEN=${TOKEN:-$OTHER_ONE}", "TOKEN=${TOKEN:-$OTHER_ONE}"),
    ],
)
def test_one_assignment_does_not_hide_another(text, expected):
    assert redact(text)[0] == expected
