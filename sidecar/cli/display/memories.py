"""Views of memories and sessions."""

from collections.abc import Mapping, Sequence
from typing import Any

from sidecar import replies
from sidecar.cli.display.parts import View, copyable, counted, details, fields, indented, more, plain, spelled
from sidecar.text.values import Json, one_line

_EXCERPT_CHARS = 300
_AUDIENCES = {"shared": "shared with the project", "owner": "private to you"}
_VERBS = {"prompt": "Prompt", "reply": "Reply", "command": "Command", "file": "File"}
_BOOKKEEPING = ("content", "versions", "importance", "tier", "effective_at", "caveat")


def _noun(kind: str | None, type_: str | None) -> str:
    return "rule" if kind == "principle" else (type_ if kind == "event" else kind) or ""


def _item(title: str, text: str, caveat: str | None, *facts: Any) -> View:
    """One memory of a list. A title that only repeats the start of the text is left out."""
    title, text = one_line(title), one_line(text[: 4 * _EXCERPT_CHARS], _EXCERPT_CHARS)
    repeats = text.startswith(title.removesuffix("…"))
    yield plain(text if repeats else title, "bold")
    if text and not repeats:
        yield indented(plain(text))
    if caveat:
        yield indented(plain(caveat, "yellow"))
    yield indented(details(*facts))
    yield plain("")


def hits(found: Sequence[replies.Hit]) -> View:
    if not found:
        yield plain("Nothing relevant was found.")
    for hit in found:
        date, relevance = hit.get("timestamp") or hit.get("updated_at"), f"relevance {hit['relevance']:.2f}"
        facts = (_noun(hit["type"], "event"), date, relevance, hit["id"], hit.get("explain"))
        yield from _item(hit["title"], hit["snippet"], hit.get("caveat"), *facts)


def _flags(record: Mapping[str, Any]) -> list[str | None]:
    return [
        "pinned" if record["pinned"] else None,
        "private" if record["visibility"] != "shared" else None,
        record["lifecycle"] if record["lifecycle"] != "active" else None,
    ]


def records(page: Sequence[Json]) -> View:
    if not page:
        yield plain("None.")
    for each in page:
        title = each.get("title") or each.get("name") or each.get("key") or each.get("period") or ""
        facts = (_noun(each["kind"], each.get("type")), each.get("timestamp") or each["updated_at"], *_flags(each))
        yield from _item(title, each["content"], each.get("caveat"), *facts, each["id"])
    yield from more(page)


def log(page: Sequence[Json]) -> View:
    if not page:
        yield plain('Nothing has been learned yet. Work with your agent, or try: agentmem remember "..."')
    for each in page:
        given = f"given {counted(each['times_given'], 'time')}" if each["times_given"] else None
        facts = (_noun(each["kind"], each.get("type")), each["speaker"], each["said_at"], *_flags(each), given)
        yield from _item(each["headline"], each["content"], each.get("caveat"), *facts, each["id"])
    yield from more(page)


def record(found: Json) -> View:
    if "content" in found:
        yield plain(found["content"])
        if "caveat" in found:
            yield plain(found["caveat"], "yellow")
        yield plain("")
    yield from fields({name: value for name, value in found.items() if name not in _BOOKKEEPING})
    for version in found.get("versions", ()):
        yield plain("")
        yield details(f"Version {version['version']}", version["recorded_at"], version["by"]["owner"], *_flags(version))
        yield indented(plain(version["content"]))


def remembered(reply: Json) -> View:
    if "review" in reply:
        yield plain(reply["note"])
    else:
        audience = _AUDIENCES.get(reply["visibility"], f"private to this {reply['visibility']}")
        yield plain(f"Remembered as a {_noun(reply['kind'], 'note')}, {audience}: {reply['title']}")
        yield copyable(f"To take it back: agentmem forget {reply['uid']}", "dim")
    for secret in reply.get("redacted", ()):
        yield plain(f"A secret ({secret['kind']}) was taken out.", "yellow")


def state(reply: Json) -> View:
    if reply.get("content"):
        yield plain(reply["content"])
    yield details("Updated", reply["updated_at"]) if reply["updated_at"] else plain("No state has been set.")
    yield from fields({"redacted": reply.get("redacted")})


def context(reply: replies.Context) -> View:
    yield plain(reply["text"] or "There is nothing to give for this.")


def proposals(waiting: Sequence[replies.Proposal]) -> View:
    if not waiting:
        yield plain("Nothing waits for review.")
    for each in waiting:
        yield plain(each["reason"], "bold")
        texts = [f"{memory['content']} [{memory['id']}]" for memory in each["memories"]]
        for text in [each["data"]["content"]] if "content" in each.get("data", {}) else texts:
            yield indented(plain(f"- {text}"))
        yield indented(details(each["kind"], each["status"], each["created_at"], each["id"]))
        yield plain("")


def _entry(entry: replies.TimelineEntry) -> View:
    text = entry["text"] or "(private, expired or erased)"
    if entry["action"] == "given":
        yield indented(plain(text if text.startswith("- ") else f"- {text}"))
        subagent = " A subagent got it." if entry["subagent"] else ""
        yield indented(plain(f"Why: {entry['why']}{subagent}", "dim"), 4)
        return
    verb = _VERBS.get(entry["type"] or "", "Captured") if entry["action"] == "said" else entry["action"].capitalize()
    yield plain("")
    yield plain(f"{spelled(entry['at'])}  {verb}: {one_line(text, _EXCERPT_CHARS)}", "bold")


def timeline(entries: Sequence[replies.TimelineEntry]) -> View:
    for entry in entries:
        yield from _entry(entry)
    yield from more(entries)


def explanation(reply: replies.Explanation) -> View:
    if not (session := reply["session"]):
        yield plain("No agent has had a session in this project yet. `agentmem doctor` checks that they are attached.")
        return
    yield details(f"Session {session['id']}", session["owner_name"], session["agent"], session["started_at"])
    if reply["earlier"]:
        yield copyable(f"{reply['earlier']} earlier steps are left out; see agentmem timeline {session['id']}", "dim")
    if not (entries := reply["entries"]):
        yield plain("It was given nothing.")
    for entry, following in zip(entries, [*entries[1:], None], strict=False):
        yield from _entry(entry)
        if entry["action"] != "given" and not (following and following["action"] == "given"):
            yield indented(plain("Nothing was given: no memory that it had not seen was relevant enough.", "dim"))
