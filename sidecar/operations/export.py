"""Export as Markdown. The server only renders; the client writes the files."""

from pydantic import Field

from sidecar import replies
from sidecar.errors import Invalid
from sidecar.memory.filters import Filters
from sidecar.memory.inputs import Id, Input, Time
from sidecar.memory.kinds import EVENT, KINDS, LESSON, PRINCIPLE, STATE, kind_name
from sidecar.memory.record import Record
from sidecar.operations.call import Call
from sidecar.operations.memories import cursor_after, position
from sidecar.operations.registry import operation
from sidecar.records import markdown
from sidecar.store.queries.memories import Memories

PAGE_FILES = 500
PAGE_CHARS = 2_000_000

_LINKS = {"source_event_id": EVENT, "source_lessons": LESSON, "consolidated_to": PRINCIPLE, "sources": None}


class ExportMarkdown(Input):
    types: list[str] | None = Field(None, description="Kinds to export, or `state`; all by default.")
    since: Time | None = Field(None, description="Only records from this time on.")
    cursor: Id | None = Field(None, description="The `next_cursor` of the page before.")


def _file(memories: Memories, record: Record) -> replies.File:
    links = []
    for field, kind in _LINKS.items():
        refs = record.fields.get(field) or []
        for ref in [refs] if isinstance(refs, str) else refs:
            if found := memories.matches(ref, kind.name if kind else None):
                links.append((field, markdown.stem_of(found[0])))
            elif kind:
                links.append((field, markdown.dangling_stem(kind.plural, ref)))
    stem = markdown.stem_of(record)
    return {"path": f"{stem}.md", "uid": record.uid, "content": markdown.render(record, links, stem.count("/"))}


@operation("GET P/export/markdown", "read")
async def export_markdown(call: Call, args: ExportMarkdown) -> replies.Files:
    """One page of the project as linked Markdown files, one a record."""
    try:
        kinds = [name if name == STATE.name else kind_name(name) for name in args.types or [*KINDS, STATE.name]]
    except ValueError as error:
        raise Invalid(f"types: {error}, state") from None

    def read(memories: Memories) -> replies.Files:
        files, size = [], 0
        conditions = Filters(since=args.since).conditions(kinds, memories.now)
        for record in memories.scan(conditions, position(memories, args.cursor)):
            files.append(_file(memories, record))
            size += len(files[-1]["content"])
            if len(files) == PAGE_FILES or size > PAGE_CHARS:
                return {"files": files, "next_cursor": cursor_after(record)}
        return {"files": files, "next_cursor": None}

    return await call.read(read)
