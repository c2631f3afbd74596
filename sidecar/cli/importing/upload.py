"""Sends a source in batches, and counts what was added, skipped and refused."""

import re
from collections import Counter

from sidecar import limits
from sidecar.cli.backend import Backend
from sidecar.cli.importing.source import MOST_LISTED, Advanced, Line, Refused, SkipList, Skipped, Source
from sidecar.cli.progress import progress
from sidecar.errors import Invalid, Problem
from sidecar.text.redaction import redact
from sidecar.text.values import Json, clean, dumps, one_line

BATCH_BYTES = 4_000_000
MOST_ERRORS = 10
MOST_RECORDS_LISTED = 20

_COUNTS = ("added", "updated", "unchanged", "failed", "redacted")
_LINE_BYTES = limits.BODY_BYTES - 1024
_ABOUT_A_LINE = re.compile(r"\bline (\d+): (.*)", re.DOTALL)


class Upload:
    def __init__(self, backend: Backend, *, dry_run: bool = False) -> None:
        self._backend = backend
        self._dry_run = dry_run
        self._sample: list[Json] = []
        self._batch: list[Line] = []
        self._bytes = 0
        self._counts: Counter[str] = Counter()
        self._renamed: list[Json] = []
        self._skipped = SkipList()
        self._errors: list[str] = []

    async def run(self, source: Source) -> Json:
        if source.records is not None:  # most of a store may be other projects', so the counts by reason say more
            self._skipped = SkipList(MOST_RECORDS_LISTED)
        try:
            await self._send_all(source)
        except Problem as problem:
            if not self._counts.total():
                raise
            raise Problem(f"{problem.message}\nThe import stopped there. {self._account()}") from None
        if failed := self._counts["failed"]:
            more = [f"and {failed - len(self._errors)} more"] if failed > len(self._errors) else []
            raise Invalid("\n".join([*self._errors, *more, self._account()]))
        counts = {name: self._counts[name] for name in _COUNTS}
        report = {"format": source.format, **counts, "renamed": self._renamed, **self._skipped.report()}
        if source.records is not None:
            reasons = dict(self._skipped.reasons.most_common())
            report |= {"records": source.records, "skipped_by_reason": reasons, "warnings": list(source.warnings)}
        return report | ({"dry_run": True, "sample": self._sample} if self._dry_run else {})

    async def _send_all(self, source: Source) -> None:
        with progress("Reading" if self._dry_run else "Importing", source.size) as advance:
            for item in source.items:
                match item:
                    case Line(value={"type": "state"}) if source.format == "markdown":
                        await self._fill_state(item)
                    case Line():
                        await self._add(item)
                    case Refused(place, reason):
                        self._counts["failed"] += 1
                        self._note(place, reason)
                    case Skipped(path, reason):
                        self._skipped.add(path, reason)
                    case Advanced(by):
                        advance(by)
            await self._flush()

    async def _fill_state(self, line: Line) -> None:
        """Imports a scratchpad only if the project's own is empty."""
        data = line.value["data"]
        scope = {"scope": name} if (name := str(data["id"]).partition("/")[2]) else {}
        present = (await self._backend.call("get_state", scope))["content"]
        if present == data["content"]:
            self._counts["unchanged"] += 1
        elif present:
            self._skipped.add(line.place, "the project has a state; `agentmem state` sets it")
        else:
            if not self._dry_run:
                await self._backend.call("set_state", scope | {"content": data["content"]})
            self._counts["added"] += 1

    async def _add(self, line: Line) -> None:
        try:
            # Check each line here, at the nesting depth it has in a batch, so one bad line cannot fail the batch.
            value = clean(line.value, "line", depth=2)
            if (size := len(dumps(value).encode())) > _LINE_BYTES:
                raise Invalid("longer than 8 MiB; a line holds one memory")
        except Invalid as problem:
            self._counts["failed"] += 1
            self._note(line.place, problem.message.removeprefix("line: "))
            return
        if len(self._batch) == limits.ITEMS or self._bytes + size > BATCH_BYTES:
            await self._flush()
        self._batch.append(Line(line.place, value))
        self._bytes += size
        if self._dry_run and len(self._sample) < MOST_RECORDS_LISTED:
            self._sample.append(_outline(value))

    async def _flush(self) -> None:
        batch, self._batch, self._bytes = self._batch, [], 0
        if not batch:
            return
        try:
            operation = "preview_import" if self._dry_run else "import"
            reply = await self._backend.call(operation, {"lines": [line.value for line in batch]})
        except Problem as problem:
            # A call whose every line is bad fails as a whole, naming the first. Anything else ends the import.
            if not (first := _ABOUT_A_LINE.search(problem.message)):
                raise
            errors = problem.details.get("errors") or [{"line": int(first[1]), "message": first[2]}]
            reply = {"failed": len(batch), "errors": errors, "renamed": []}
        self._counts.update({name: reply.get(name, 0) for name in _COUNTS})
        self._renamed += reply["renamed"][: MOST_LISTED - len(self._renamed)]
        for error in reply["errors"]:
            self._note(batch[error["line"] - 1].place, error["message"])

    def _note(self, place: str, reason: str) -> None:
        if len(self._errors) < MOST_ERRORS:
            self._errors.append(f"{place}: {reason}")

    def _account(self) -> str:
        done = ", ".join(f"{self._counts[name]} {name}" for name in _COUNTS[:4])
        notes = [f"Renamed {each['from']} to {each['to']}" for each in self._renamed]
        notes += [f"Skipped {each['path']}: {each['reason']}" for each in self._skipped.listed[:MOST_ERRORS]]
        if self._skipped.count > MOST_ERRORS:
            notes.append(f"Skipped {self._skipped.count - MOST_ERRORS} more")
        dry = "A dry run, so nothing was stored: " * self._dry_run
        return "\n".join([f"{dry}{done}. Correct the cause and import again.", *notes])


def _outline(line: Json) -> Json:
    data = line["data"] if isinstance(line.get("data"), dict) else {}
    title = redact(str(data.get("title") or data.get("name") or data.get("content") or ""))[0]
    private = {"visibility": data["visibility"]} if data.get("visibility") else {}
    return {"kind": line.get("type"), "title": one_line(title, 100), **private}
