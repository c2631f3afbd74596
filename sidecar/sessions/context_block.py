"""Builds the text that an agent is given: whole items within a token budget, escaped and wrapped in a tag."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sidecar import replies
from sidecar.dates import time
from sidecar.memory.record import Record
from sidecar.store.queries.deliveries import Delivery
from sidecar.store.queries.receipts import Shown
from sidecar.text.values import CONTROL, one_line

OPEN = "<agentmem-context>"
CLOSE = "</agentmem-context>"

# In the order shown.
HEADINGS = {
    "notices": "Notices",
    "pinned": "Pinned",
    "state": "State",
    "facts": "Facts",
    "rules": "Standing rules",
    "principles": "Principles",
    "recent": "Recent decisions and lessons",
    "digests": "Latest summaries",
    "last_work": "Where your user left off",
    "skills": "Skills",
    "relevant": "Relevant to the task",
    "advice": "Saving to memory",
}

# Why a hook gives an item, unless the item has a reason of its own.
_REASONS = {
    "notices": "It is news for this session: a change to what it was shown, a known fix, or someone else's edit.",
    "pinned": "It is pinned, so every session gets it.",
    "state": "Every session starts with the project's state.",
    "facts": "Every session starts with the short facts that have a key.",
    "rules": "Every session starts with the standing rules.",
    "last_work": "It is where this person left off, in the same repository and branch.",
    "skills": "The skill's trigger matches the prompt.",
    "advice": "Every session is told when to call `remember`.",
}

_MARK_TOKENS = 16  # room for a hook to say that a file has changed
_PIECE = re.compile(r"[A-Za-z]{1,5}|[0-9]{1,2}|\S")
# These find the tags to escape: any closing tag, and opening tags that imitate ours or a host's, such as <system>. A
# run of brackets is matched as a whole, which keeps the time linear.
_BRACKETS = re.compile(r"[<＜﹤]\W*+")
_BRACKET = re.compile("[<＜﹤]")
_TRUSTED_NAME = re.compile("agentmem|system", re.IGNORECASE)


def tokens(text: str) -> int:
    """An estimate that errs high, whatever the model and the script."""
    extra_bytes = len(text.encode()) - len(text)
    return max(len(_PIECE.findall(text)) + extra_bytes // 2, -(-len(text) * 2 // 7)) + 1


def _escape_tags(text: str) -> str:
    def escape(run: re.Match[str]) -> str:
        poses = "/" in run[0] or "／" in run[0] or _TRUSTED_NAME.match(text, run.end())
        return _BRACKET.sub("&lt;", run[0]) if poses else run[0]

    return _BRACKETS.sub(escape, text)


@dataclass(frozen=True)
class Item:
    layer: str
    text: str
    receipts: list[Shown]  # the first identifies the item
    record: Record | None = None
    author: str = ""
    why: str = ""
    only_with: str | None = None  # the uid of a later memory, without which this one could mislead

    @cached_property
    def block(self) -> str:
        """A list item whose further lines are indented, so that none of them can pose as a heading or another item."""
        lines = (CONTROL.sub(" ", line).rstrip() for line in self.text.splitlines())
        return _escape_tags("- " + "\n  ".join(filter(None, lines)))

    @property
    def reason(self) -> str:
        return self.why or _REASONS.get(self.layer, "")

    @property
    def delivery(self) -> Delivery:
        uid, version = (self.record.uid, self.record.version) if self.record else (None, 0)
        return Delivery(uid, version, self.reason, self.block)

    def present(self, record: Record) -> replies.ContextItem:
        return {
            "layer": self.layer,
            "kind": record.kind,
            "id": record.id,
            "uid": record.uid,
            "version": record.version,
            "date": time.iso(record.said_at),
            "author": self.author,
            "origin": record.origin,
            "files": list(record.files),
            "line": self.block,
        }


def remark(layer: str, text: str, *receipts: Shown) -> Item:
    """A one-line item that the server wrote, as opposed to a memory."""
    return Item(layer, one_line(text), list(receipts))


@dataclass(frozen=True)
class ContextBlock:
    preface: str
    items: Sequence[Item]
    trace: list[replies.TraceEntry]
    over_budget: Sequence[Record]

    @property
    def receipts(self) -> list[Shown]:
        return [receipt for item in self.items for receipt in item.receipts]

    @property
    def deliveries(self) -> list[Delivery]:
        return [item.delivery for item in self.in_order]

    @property
    def in_order(self) -> list[Item]:
        return [item for layer in HEADINGS for item in self.items if item.layer == layer]

    def present(self) -> replies.Injection:
        return {"text": self.text, "items": [item.present(item.record) for item in self.items if item.record]}

    @property
    def text(self) -> str:
        lines = [OPEN, self.preface]
        for layer, heading in HEADINGS.items():
            if shown := [item.block for item in self.items if item.layer == layer]:
                lines += [f"## {heading}", *shown]
        return "\n".join([*lines, CLOSE]) if self.items else ""


def assemble(
    preface: str, candidates: Iterable[Item], budget: int, seen: Mapping[str, int], always: str | None = None
) -> ContextBlock:
    """Take the candidates that fit, in their order, and all of the layer named by `always`.

    `seen` maps the uid of what the session has been shown to its version.
    """
    chosen: list[Item] = []
    trace: list[replies.TraceEntry] = []
    over_budget: list[Record] = []
    included, layers = set[str](), set[str]()
    left = budget - sum(map(tokens, (OPEN, preface, CLOSE)))
    for item in candidates:
        record, (key, version) = item.record, item.receipts[0]
        cost = sum(map(tokens, item.block.split("\n")))
        cost += (item.layer not in layers) * tokens(f"## {HEADINGS[item.layer]}")
        cost += _MARK_TOKENS * bool(record and any(isinstance(file, dict) for file in record.files))
        if key in included:
            outcome = "already included"
        elif seen.get(key) == version:
            outcome = "already shown to this session"
        elif item.layer != always and (
            cost > left or not (item.only_with in (None, *included) or item.only_with in seen)
        ):
            outcome = "over budget"
            over_budget += [record] if record else []
        else:
            outcome, left = "included", left - cost
            chosen.append(item)
            layers.add(item.layer)
            included.update(uid for uid, _ in item.receipts)
        trace.append(
            {
                "layer": item.layer,
                "id": record.id if record else None,
                "why": item.reason,
                "tokens": cost,
                "outcome": outcome,
            }
        )
    return ContextBlock(preface, chosen, trace, over_budget)
