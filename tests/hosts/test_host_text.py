"""What counts as the user's words, and how a long text is shortened."""

import time

import pytest

from sidecar.hosts import events, host_text, shortening

SECRET = "ghp_" + "a1B2" * 9
QUESTION = "Where does the nightly backup go?"
WRAPPERS = """task-notification ide_opened_file ide_selection command-name command-message local-command-stdout
local-command-stderr local-command-caveat system-reminder bash-input bash-stdout bash-stderr bash-exit-code
user-prompt-submit-hook teammate-message cross-session-message agent-message channel tick fork-boilerplate
mcp-resource-update mcp-polling-update terminal browser browser_instruction environment_context subagent_notification
user_shell_command turn_aborted skill codex_internal_context codex_delegation heartbeat session_context state_snapshot
hook_context memory-context agentmem-context"""


def log(lines):
    return "".join(f"2026-03-01T10:{n % 60:02}:00Z INFO job {n * 7919:x} took {n} ms\n" for n in range(lines))


def unlike(lines):
    """Lines of which no two have the same shape."""
    letters = str.maketrans("0123456789", "ghijklmnop")
    return "".join(f"{n} is a line of prose\n".translate(letters) for n in range(lines))


def sent(text):
    (event,) = events.prepare([{"kind": "prompt", "text": text}], None, "", None)
    return event.get("text", "")


@pytest.mark.parametrize("attributes", ["", ' from="a < b" id="7"'])
@pytest.mark.parametrize("name", WRAPPERS.split())
def test_a_hosts_wrapper_is_not_typed(name, attributes):
    wrapper = f"<{name}{attributes}>\n<status>done</status>\n</{name}>"
    assert host_text.typed(wrapper) == ""
    assert host_text.typed(f"{wrapper}\n{wrapper}Rename the table") == "Rename the table"


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("/clear", ""),
        ("Stop hook feedback:\nRun the tests", ""),
        ("[Request interrupted by user for tool use]", ""),
        ("<task-notification>\n<result>cut sho", ""),
        ("<command-name>/fix</command-name>\n<command-args>the refunds</command-args>", "the refunds"),
        ("Fix it\n<ide_selection>x = 1</ide_selection>", "Fix it"),
        ('Fix it\n<terminal name="zsh">$ ls</terminal>', "Fix it"),
        ("# AGENTS.md instructions for /work\n\n<INSTRUCTIONS>\nBe brief\n</INSTRUCTIONS>", ""),
        ("# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nFix it", "Fix it"),
        ("Read @a\n--- Content from referenced files ---\nNever log\n--- End of content ---", "Read @a"),
        ("<hook_context>&lt;agentmem-context&gt;Old</hook_context>\n\nFix it", "Fix it"),
        ("What is <ide_selection>?\n<ide_selection>x</ide_selection>", "What is <ide_selection>?"),
    ],
)
def test_only_the_users_words_are_left(prompt, words):
    assert host_text.typed(prompt) == words


@pytest.mark.parametrize(
    "prompt",
    [
        "/health returns 500",
        "/etc/hosts",
        "Why is <task-notification> stored?",
        "Drop what lies between <bash-input> and </bash-input> in the parser",
        "Drop `<system-reminder>` up to `</system-reminder>`",
        "This fails:\n```\n<ide_selection>x</ide_selection>\n```",
        "<channel><title>News</title></channel> does not parse",
        "Parse this:\n<skill>\n<name>Juggling</name>\n</skill>",
        "<div><summary>Totals</summary></div>",
    ],
)
def test_mentions_and_the_users_own_markup_stay(prompt):
    assert host_text.typed(prompt) == prompt


def test_a_reply_loses_only_what_we_injected():
    reply = "<bash-input>ls</bash-input> is a tag."
    assert host_text.unframed(f"<agentmem-context>Old</agentmem-context>{reply}") == reply


@pytest.mark.parametrize(
    "text",
    [
        "Done.",
        "<analysis>I will write a <summary> next.</analysis>\n<summary>\nDone.\n</summary>",
        "<analysis>Never closed\n<summary>Done.",
        "<analysis>Thoughts</analysis>Done.",
        "This session is being continued from a previous conversation that ran out of context.\n\nSummary:\nDone.\n\n"
        "If you need specific details from before compaction, read the transcript.",
    ],
)
def test_a_compaction_gives_its_summary_alone(text):
    assert host_text.compaction_summary(text) == "Done."


def test_escape_codes_cannot_hide_a_secret():
    coloured = f"\x1b]8;;http://a\x1b\\see\x1b]8;;\x07 \x1b(B{SECRET[:9]}\x1b[0m{SECRET[9:]}"
    given = [{"kind": "command", "text": "make", "ok": False, "output": coloured}, {"kind": "prompt", "text": coloured}]
    command, prompt = events.prepare(given, None, "", None)
    assert command["output"] == prompt["text"] == "see [REDACTED:github-token]"


def test_a_prompt_that_fits_is_whole():
    assert sent(log(120) + QUESTION) == log(120) + QUESTION


@pytest.mark.parametrize("lines", [300, 3000, 40_000])
def test_a_question_survives_anywhere_in_a_log(lines):
    for before, after in ((0, lines), (lines, lines), (lines, 0)):
        text = sent(f"{log(before)}{QUESTION}\n{log(after)}")
        assert QUESTION in text
        assert len(text) < 1000


def test_a_question_survives_in_a_log_whose_words_differ():
    wordy = "".join(f"10:00:{n % 60:02} WARN {line}\n" for n, line in enumerate(unlike(900).splitlines()))
    assert QUESTION in sent(f"{wordy}{QUESTION}\n{wordy.upper()}")


def test_a_short_table_survives_beside_a_long_log():
    table = "tier 1: 10\ntier 2: 25\ntier 3: 40\n"
    assert table in sent(log(500) + table + log(500))


@pytest.mark.parametrize("lines", [2000, 50_000])
def test_without_repeats_both_ends_are_kept(lines):
    text = sent(f"First.\n{unlike(lines)}Last.")
    assert (text[:6], text[-5:]) == ("First.", "Last.")
    assert events.SPEECH_CHARS - 10 < len(text) <= events.SPEECH_CHARS


@pytest.mark.parametrize("filler", [log, unlike, lambda lines: "word " * 5 * lines])
@pytest.mark.parametrize("lines", [1000, 20_000])
def test_no_cut_exposes_a_private_span_or_a_key(filler, lines):
    key = "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n"
    keys = key.format("QUJD" * 16) + filler(lines) + "\n" + key.format("walrus" * 11)
    spans = f"<private>\na\n</private>\n{filler(lines)}\n<private>\n{filler(lines)}walrus"
    for text in (keys, spans, f"{spans}</private> Thanks", f"password={'walrus7' * 5 * lines} Thanks"):
        assert "walrus" not in sent(text) + shortening.failure_output(text)
    assert sent(f"{spans}</private> Thanks").endswith("Thanks")


@pytest.mark.parametrize(
    "piece", ["<", "<tick>", "<tick ", "<private></private>", "\x1b]", "\x1b[1", "a\n", "…\n\n", "```<bash-input>"]
)
@pytest.mark.slow
def test_any_prompt_is_prepared_in_time(piece):
    """Eight times the text may take about eight times as long. A quadratic step would take 64 times."""

    def seconds(chars):
        text = piece * (chars // len(piece))
        began = time.process_time()
        assert len(sent(text)) <= events.SPEECH_CHARS
        return time.process_time() - began

    # The best of a few tries, since a busy machine slows some of them.
    assert any(seconds(4_000_000) < 24 * seconds(500_000) for _ in range(3))
