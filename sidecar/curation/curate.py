"""Extracts typed memories from a long text, and stores them with the caller's identity and permissions."""

import asyncio
import hashlib
import re
from collections.abc import Iterable, Iterator

from sidecar import limits
from sidecar.curation import llm
from sidecar.errors import Problem
from sidecar.jobs import results
from sidecar.jobs.handler import Effects, Services
from sidecar.memory.caller import Caller
from sidecar.memory.kinds import EVENT, FACT, LESSON, SKILL, Kind
from sidecar.records.writer import Writer
from sidecar.store.database import Tx, savepoint
from sidecar.store.queries import projects, quota
from sidecar.store.queries.job_payloads import OfText
from sidecar.store.queries.jobs import Job
from sidecar.text import prose
from sidecar.text.statements import wording
from sidecar.text.terms import terms
from sidecar.text.values import Json, one_line

_MOST_CANDIDATES = 100

# Each type: what it means, the kind that it is stored as, and the wording that gives it away. The first match wins.
_TYPES: dict[str, tuple[str, Kind, re.Pattern[str] | None]] = {
    "workflow": ("the steps of a repeatable procedure", SKILL, re.compile(r"(?i)^(?>to \w|.*?\bfirst\b).*\bthen\b")),
    "decision": ("a choice that was made, and why", EVENT, prose.DECIDED),
    "error_lesson": (
        "an error, with its cause or fix",
        LESSON,
        re.compile(
            r"(?i)^(?=.*(?:error|fail|crash|bug|broke|timed? ?out))(?=.*\b(?:because|fix|caused|due to|solved))"
        ),
    ),
    "preference": (
        "how someone wants things done",
        FACT,
        re.compile(r"(?i)\b(?:prefers?|would rather|please (?:always|never|don't)|i (?:like|want|hate))\b"),
    ),
    "code_pattern": (
        "a convention of the code",
        FACT,
        re.compile(r"(?i)^(?=.*(?:`|\w\(\)|\w_\w))(?=.*\b(?:always|never|use|must|wrap|call|convention|pattern)\b)"),
    ),
    "project_knowledge": (
        "where things are and how they fit together",
        FACT,
        re.compile(
            r"(?i)\b(?:lives? in|is (?:located|defined|stored|kept) in|depends on|talks to|is responsible for)\b"
        ),
    ),
    "fact": (
        "something that is true and will be needed again",
        FACT,
        re.compile(r"^(?=.*\b(?:is|are|runs?|uses?|has|listens?|requires?|expires?)\b)(?=.*(?:\d|/|`|\w [A-Z]))"),
    ),
}


def _extracted(text: str) -> Iterator[tuple[str, str]]:
    for paragraph in re.split(r"\n\s*\n", text):
        if len(prose.steps(paragraph)) >= 3:
            yield "workflow", paragraph.strip()[:2000]
            continue
        for sentence in prose.sentences(paragraph):
            if len(sentence) < 600 and len(terms(sentence)) >= 3 and not sentence.endswith("?"):
                types = (name for name, (_, _, cue) in _TYPES.items() if cue and cue.search(sentence))
                if type_ := next(types, None):
                    yield type_, sentence


def _fields(type_: str, content: str) -> tuple[Kind, Json]:
    kind, title = _TYPES[type_][1], one_line(content.partition("\n")[0], 80).rstrip(":")
    named: Json = {"name": title, "trigger": title} if kind is SKILL else {"type": type_}
    return kind, named | ({"title": title} if kind in (EVENT, LESSON) else {}) | {"content": content}


def _id(content: str) -> str:
    """A deterministic id, so that curating the same text again adds nothing."""
    return "curated-" + hashlib.sha256(" ".join(wording(content)).encode()).hexdigest()[:16]


def _distinct(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, tuple[str, str]]]:
    """One type and content for each id. Comparing wordings is slow, so it stays off the event loop and the writer."""
    return list({_id(content): (type_, content) for type_, content in pairs}.items())


async def run(services: Services, job: Job[OfText]) -> Effects:
    text, dry_run = job.payload["text"], job.payload.get("dry_run", False)
    caller = Caller(**job.payload["caller"])
    meanings = {name: meaning for name, (meaning, _, _) in _TYPES.items()}
    # raises if the policy has closed the project, before any text is sent to the LLM
    await services.read(job, lambda memories: None)
    said, method = await llm.ask(services, job.project, "Pick out what is worth remembering.", meanings, [text])
    distinct = await asyncio.to_thread(_distinct, _extracted(text) if said is None else (each[:2] for each in said))
    audience = {"visibility": job.payload["visibility"]} if "visibility" in job.payload else {}

    def save(tx: Tx) -> results.Curated:
        writer = Writer(tx, projects.lock(tx, job.project), caller)
        writer.project.rules.require_open("write")
        candidates: list[results.Candidate] = []
        source = None
        for id_, (type_, content) in distinct[:_MOST_CANDIDATES]:
            kind, fields = _fields(type_, content)
            fields |= audience | {"id": id_, "confidence": 0.6}
            candidate: results.Candidate = {"type": type_, "kind": kind.name, "content": content}
            try:
                if known := writer.target(kind, writer.admit(fields)):
                    candidate |= {"id": known.id, "outcome": "already known"}
                elif dry_run:
                    candidate["outcome"] = "would be stored"
                else:
                    source = source or _keep_source(writer, text, audience)
                    with savepoint(writer.tx):
                        extra = {"metadata": {**method, "extracted": True}, "sources": [source]}
                        candidate |= {"id": writer.store(kind, fields | extra, "derived").id, "outcome": "stored"}
            except Problem as problem:
                candidate |= {"outcome": "refused", "reason": problem.message}
            candidates.append(candidate)
        quota.enforce(tx, writer.project)
        return {"dry_run": dry_run, "candidates": candidates, "left_out": len(distinct[_MOST_CANDIDATES:]), **method}

    return save


def _keep_source(writer: Writer, text: str, audience: Json) -> str:
    """Store the source text as an archived event, so that it can be cited but stays out of search results."""
    fields = {"type": "curated_text", "title": "Curated text", "content": text[: limits.CONTENT_BYTES], **audience}
    return writer.set_lifecycle(writer.store(EVENT, fields, "imported"), "archived").uid
