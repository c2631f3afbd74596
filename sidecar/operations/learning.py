"""The `remember` operation, and `learn`, which extracts notes and rules from past sessions."""

from pydantic import Field

from sidecar import limits, replies
from sidecar.dates import time
from sidecar.errors import Invalid, NotFound, quoted
from sidecar.memory.caller import Visibility
from sidecar.memory.inputs import Content, Input, Label, validate
from sidecar.memory.kinds import Files
from sidecar.operations.call import Call
from sidecar.operations.jobs import refuse_if_full
from sidecar.operations.memories import mark_as_shown
from sidecar.operations.registry import operation
from sidecar.records.review import store_or_hold
from sidecar.records.writer import Writer
from sidecar.sessions.observations import Observation
from sidecar.store.queries import jobs, keys, sessions
from sidecar.store.queries.memories import Memories
from sidecar.text.redaction import redact

_MOST_PREVIEWED = 20


class Remember(Input):
    text: Content = Field(description="In the user's words, with the reason and every exact value.")
    files: Files | None = Field(
        None, description="Paths that it is about.", json_schema_extra={"items": {"type": "string"}}
    )
    visibility: Visibility | None = Field(None, description="owner: for this person alone.")
    pinned: bool = Field(False, description="Give it in every briefing.")


@operation("POST P/remember", "write", tool=("text", "files", "visibility", "pinned"))
async def remember(call: Call, args: Remember) -> replies.Remembered | replies.Held:
    """Save a decision, rule or preference that the user stated. It is filed, titled and linked to what it changes."""
    from sidecar.sessions import deliberate

    if not args.text.strip():
        raise Invalid("text: must not be blank")
    kind, fields = await deliberate.classify(call.runtime.classifier, args.text)
    given = args.model_dump(exclude={"text"}, exclude_defaults=True)
    changes = validate(kind.fields, fields | given).changes()

    def write(writer: Writer) -> replies.Remembered | replies.Held:
        id_ = deliberate.id_of(kind, fields, writer.caller.owner, args.visibility)
        receipt = store_or_hold(writer, kind, changes | {"id": id_})
        if "review" in receipt:
            return receipt
        [record] = writer.matches(receipt["uid"])
        jobs.queue_linking(writer.tx, writer.project.id, record.uid)
        return {**receipt, "kind": kind.name, "title": record.title, "visibility": record.visibility}

    receipt = await call.write(write)
    mark_as_shown(call, receipt)
    await call.finish_jobs()
    return receipt


class Learn(Input):
    sessions: list[Label] | None = Field(None, max_length=limits.ITEMS, description="By default, all of the caller's.")
    dry_run: bool = Field(False, description="List what would be learned, and store nothing.")
    events: list[Observation] | None = Field(
        None, max_length=limits.ITEMS, description="With dry_run: a conversation that has not been stored."
    )


@operation("POST P/learn", "write")
async def learn(call: Call, args: Learn) -> replies.Learned:
    """Make notes and rules of your own past sessions, from before an upgrade or from imported transcripts."""
    if args.events is not None and (args.sessions or not args.dry_run):
        raise Invalid("events: only for a preview, so give dry_run and no sessions; observe stores them")
    if args.dry_run:
        return await _preview(call, args)

    def write(writer: Writer) -> replies.Learned:
        names = _own_sessions(writer, args.sessions)
        refuse_if_full(writer)
        owner = writer.caller.owner
        queued = [
            jobs.submit(
                writer.tx,
                writer.project.id,
                jobs.LEARN,
                {"owner": owner, "session": name, "asked": True},
                dedupe=f"learn all {owner} {name}",
                owner=owner,
            )
            for name in names
        ]
        return {"dry_run": False, "sessions": names, "jobs": queued, "drafts": []}

    reply = await call.write(write)
    await call.finish_jobs()
    return reply


def _own_sessions(memories: Memories, named: list[str] | None) -> list[str]:
    own = sessions.with_prompts(memories)
    if named and set(named).isdisjoint(own):
        raise NotFound(f"sessions: {quoted(named[0])} is not a session of yours whose prompts are still kept")
    return [name for name in own if not named or name in named]


async def _preview(call: Call, args: Learn) -> replies.Learned:
    from sidecar.sessions import learning
    from sidecar.sessions.turns import Step

    def read(memories: Memories) -> tuple[dict[str, list[Step]], str]:
        speaker = keys.display_name(memories.tx, call.caller.owner)
        if args.events is not None:
            kept = [(each, fields) for each in args.events if (fields := each.as_event("turns"))]
            steps = [Step(fields["type"], each.path or redact(each.said)[0], time.now()) for each, fields in kept]
            return {"": steps}, speaker
        names = _own_sessions(memories, args.sessions)
        if len(names) > _MOST_PREVIEWED:
            raise Invalid(
                f"sessions: name at most {_MOST_PREVIEWED} of your {len(names)} for a preview; `sessions` lists them"
            )
        here = sessions.of(memories)
        found = {name: learning.captures(memories, here._replace(name=name), whole=True) for name in names}
        return {name: list(map(Step.of, records)) for name, records in found.items()}, speaker

    conversations, speaker = await call.read(read)
    policy = await call.read(lambda memories: memories.project.rules.project)
    drafts: list[replies.Draft] = [
        {
            "type": each.type,
            "title": each.title,
            "content": each.content,
            "files": each.files,
            "session": name or None,
            "audience": policy.audience(each.type),
        }
        for name, steps in conversations.items()
        for each in (await learning.draft(call.runtime.classifier, speaker, steps))[0]
    ]
    return {"dry_run": True, "sessions": list(filter(None, conversations)), "jobs": [], "drafts": drafts}
