"""claude-mem's database."""

from collections.abc import Iterator
from dataclasses import replace

from sidecar.cli.importing.peers.entry import (
    Container,
    Entry,
    Product,
    Store,
    bullets,
    keyword,
    mapping,
    names,
    paragraphs,
    sentence,
    setting,
    text,
)
from sidecar.errors import Invalid
from sidecar.store.sqlite.foreign import Tables
from sidecar.text.values import Json

_FILE = "claude-mem.db"
_AGENTS = {"": "claude-code", "claude": "claude-code"}
_SUMMARY_PARTS = ("learned", "completed", "investigated", "next_steps", "notes")


def _read(tables: Container) -> Store | None:
    if not isinstance(tables, Tables):
        return None
    if tables.has("sdk_sessions") and tables.has("observations"):
        return Store(list(_entries(tables)))
    if tables.has("memories") and tables.has("overviews"):
        raise Invalid("this is a database of claude-mem 3, which cannot be imported; version 4 and later can")
    return None


def _entries(tables: Tables) -> Iterator[Entry]:
    sessions = list(tables.rows("sdk_sessions"))
    by_own_id = {_own_id(each): each for each in sessions}
    by_host_id = {_host_id(each): each for each in sessions}
    by_row = {each.get("id"): each for each in sessions}
    for row in tables.rows("observations"):
        yield _observation(row, _common("observation", row, by_own_id.get(_own_id(row), {})))
    for row in tables.rows("session_summaries"):
        parts = [
            f"{name.capitalize().replace('_', ' ')}: {sentence(said)}"
            for name in _SUMMARY_PARTS
            if (said := text(row.get(name)))
        ]
        yield replace(
            _common("summary", row, by_own_id.get(_own_id(row), {})),
            type="work_session",
            title=text(row.get("request")),
            content="\n".join(parts),
            files=names(row.get("files_edited")) + names(row.get("files_read")),
        )
    for row in tables.rows("user_prompts"):
        common = _common("prompt", row, by_row.get(row.get("session_db_id")) or by_host_id.get(_host_id(row), {}))
        yield replace(common, type="prompt", content=text(row.get("prompt_text")), private=True, opt_in="prompts")


def _common(what: str, row: Json, session: Json) -> Entry:
    where = text(row.get("merged_into_project") or row.get("project") or session.get("project"))
    project, _, worktree = where.partition("/")
    platform = keyword(session.get("platform_source"))
    at = row.get("created_at") or row.get("created_at_epoch")
    return Entry(
        f"{what} {row.get('id')}",
        f"{what} {row.get('id')} {at}",
        at=at,
        agent=_AGENTS.get(platform, platform),
        session=_host_id(session),
        projects=[project or worktree] if where else [],
        hints=[where] if worktree else [],
        metadata={"worktree": worktree} if worktree else {},
        skip="claude-mem's own work" if project == "observer-sessions" else "",
    )


def _observation(row: Json, common: Entry) -> Entry:
    type_ = keyword(row.get("type"))
    story = text(row.get("narrative")) or text(row.get("text"))
    return replace(
        common,
        kind="lesson" if type_ == "bugfix" else "event",
        type="finding" if type_ == "discovery" else type_,
        title=text(row.get("title")),
        content=paragraphs(sentence(text(row.get("subtitle"))), story, bullets(names(row.get("facts")))),
        tags=names(row.get("concepts")),
        files=names(row.get("files_modified")) + names(row.get("files_read")),
        metadata=mapping(row.get("metadata")) | common.metadata,
        private=type_ == "sensitive",
        opt_in="sensitive" if type_ == "sensitive" else "",
    )


def _own_id(row: Json) -> str:
    return text(row.get("memory_session_id") or row.get("sdk_session_id"))


def _host_id(row: Json) -> str:
    return text(row.get("content_session_id") or row.get("claude_session_id"))


PRODUCT = Product("claude-mem", _read, lambda root: [setting("CLAUDE_MEM_DATA_DIR", "~/.claude-mem") / _FILE], _FILE)
