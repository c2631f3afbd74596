"""A made-up installation with a little of everything, and the calls whose replies show what it holds."""

import json
from typing import Any

from support.client import Client
from support.replies import ok
from support.samples import ALL_KINDS, item
from support.server import Server

PROJECT = "harbour"
# These follow the clock.
_PASSING = {"tier", "age_hours", "stale", "used_at"}


def fill(server: Server) -> dict[str, str]:
    """Return its keys, by name."""
    admin = server.admin.using(project=PROJECT)
    ada = server.client(PROJECT, role="write", owner="ada", agent="coder").using(session="monday")
    ben = server.client(PROJECT, role="write", owner="ben").using(agent="reviewer", session="tuesday")
    gone = server.key(PROJECT, role="read")
    ok(admin.request("DELETE", f"/v1/keys/{gone.split('_')[1]}"))
    ok(admin.request("PATCH", "/v1/policy", {"quota_mb": 512}))
    admin.set_policy(schedule_enabled=False, capture_days=3650, excluded_terms=["codename"], require_review=True)

    ada.store(id="standby", title="Standby", content="The standby database lives in Oslo.", timestamp="2026-03-02")
    ada.store(title="Le dépôt", content="部署前先清理redis缓存目录 🚢", tags=["ops"], metadata={"n": [1, 2.5, None]})
    ada.store(id="private", content="A walrus that only its author sees.", visibility="agent")
    ada.store(id="long", content=" ".join(f"Berth {n} takes ships of {n * 7} metres." for n in range(60)))
    ada.store("entity", name="tide-service", content="flushRetryQueue runs here.", files=["src/tide.py"])
    ada.store("lesson", id="rounding", content="Invoices are rounded half-even.", sources=["standby"], importance=0.9)
    admin.store("principle", name="round-once", content="Round once, at the end.", source_lessons=["rounding"])
    ada.store("summary", content="A quiet week.", event_count=2)
    admin.store("skill", trigger="deploy the harbour", content="1. Drain.\n2. Deploy.", status="enabled")
    for month, size in (("01", 10), ("05", 30), ("03", 20)):
        ben.store("fact", key="pool", content=f"The pool holds {size}.", value=size, effective_at=f"2026-{month}-01")
    ada.update("standby", content="The standby database lives in Bergen.")
    ben.forget(ben.store(id="mistake")["id"])
    ben.store(id="successor", supersedes=[ben.store(id="replaced")["id"]])
    ada.set_state("Moving the invoices.")
    ben.set_state("Reviewing.", scope="ben")
    ok(ben.post("store", item("principle", name="held", content="Waits for an admin.")))
    ok(ben.post("store", item(id="retried"), {"Idempotency-Key": "once"}))
    ok(ben.post("observe", {"events": [{"kind": "prompt", "text": "How are invoices rounded?"}], "inject": True}))
    ben.get("rounding")
    ada.store(id="amendment", content="Only on weekdays.", amends=["standby"], pinned=True, visibility="owner")
    said = "We decided that a berth is held for 45 minutes, not 30. We never log phone numbers."
    ok(ada.post("observe", {"events": [{"kind": "prompt", "text": said, "repository": "harbour", "branch": "main"}]}))
    admin.using(project="other").store(id="standby", content="Another project's own record of that id.")
    ada.run("digest", date="2026-03-02")
    admin.settle()
    server.restart(AGENTMEM_WORKER="false")
    ada.queue("profile")
    return {"admin": admin.key, "ada": ada.key, "ben": ben.key, "revoked": gone}


def calls() -> list[list[Any]]:
    """Each is a key's name, a method, a path and a body."""
    found = [["admin", "GET", path, None] for path in ("/v1/keys", "/v1/policy", "/v1/projects", "/v1/audit")]
    paths = ("policy", "jobs", "review", "sessions", "sessions/tuesday", "/v1/projects/other/export", "export")
    found += [["admin", "GET", path, None] for path in paths]
    found += [[name, "POST", "recall", {"type": ALL_KINDS, "limit": 100}] for name in ("ada", "ben", "revoked")]
    found += [["ben", "GET", path, None] for path in ("state", "state?scope=ben", "memories/standby?history=true")]
    found.append(["ben", "POST", "recall", {"type": "facts", "as_of": "2026-04-01"}])
    found.append(["ben", "POST", "recall", {"type": "events", "filters": {"tags": ["ops"]}}])
    queries = ("where is the failover replica", "retry queue", "缓存", "depot", "walrus")
    return found + [["ada", "POST", "search", {"query": query, "limit": 1}] for query in queries]


def answer(server: Server, keys: dict[str, str], call: list[Any]) -> dict[str, Any]:
    name, method, path, body = call
    path, _, query = path.partition("?")
    params = dict(pair.split("=") for pair in query.split("&") if pair)
    reply = Client(server, keys[name], PROJECT).request(method, path, body, **params)
    if not reply.is_success:
        return {"status": reply.status_code}
    value = [json.loads(line) for line in reply.content.splitlines()] if path.endswith("export") else reply.json()
    # Scores may improve from one version to the next.
    return {"reply": [{"uid": hit["uid"]} for hit in value] if path == "search" else _lasting(value)}


def _lasting(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _lasting(each) for name, each in value.items() if name not in _PASSING}
    return [_lasting(each) for each in value] if isinstance(value, list) else value


def as_far_as(actual, expected):
    """`actual` without the fields that were added since `expected` was recorded."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {name: as_far_as(value, expected[name]) for name, value in actual.items() if name in expected}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(as_far_as, actual, expected))
    return actual
