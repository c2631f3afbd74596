"""Schemathesis hooks that carry generated requests past 400 and 404, and keep a run from disabling itself.

They run in the folder where `api_run.py` left `seeded.json`. Only requests are changed, never a reply or its schema.
"""

import copy
import itertools
import json
import random
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
import schemathesis

SEEDED = json.loads(Path("seeded.json").read_text())
TEMPLATE = "/v1/projects/{project}"
P = TEMPLATE.format(project=SEEDED["project"])
CLAIMS = ("X-Agent", "X-Session", "Idempotency-Key")
# What each kind must be given.
KINDS = {
    "event": ["type", "title"],
    "entity": ["type", "name"],
    "lesson": ["type", "title"],
    "principle": ["name"],
    "summary": ["type", "period"],
    "fact": [],
    "skill": ["name"],
}
TIMES = ["0001-01-01", "9999-12-31", "9999-12-31T23:59:59.999Z", "1969-12-31T23:59:59Z", "2026-W10", "9999999999999"]
TIMES += ["2026-03-02", "2026-03-02T10:00:00+14:00", "000000000"]
# The document calls these text, and random text is never one of them.
FORMATS = {
    **dict.fromkeys(("since", "until", "as_of", "known_at", "timestamp", "effective_at", "at"), TIMES),
    **dict.fromkeys(("expires", "expires_at"), (*TIMES, "0s", "90d", "99999y")),
    **dict.fromkeys(("date", "period"), ("1000-01-01", "2999-12-31", "2026-03-02", "2026-W53", "2026-03")),
    **dict.fromkeys(("types", "sources", "supersedes", "source_lessons"), ([], ["event"], ["lesson", "fact"])),
    "expected_version": [None, None, None, 0, 1],
    "projects": [["*"], ["spare", "Zoë 北"]],
    "schedule_zone": ["UTC", "Pacific/Kiritimati", "Etc/GMT+12"],
    "query": ["walrus", '"the walrus" in 1900', "wal* 999 years ago", "what happened yesterday"],
}
# What no caller should send, put in place of any text or number now and then.
ODD = {
    str: ["\0", "a\0b", "%", "\\", "?", "'", "9" * 30, "😀" * 256, "{x}"],
    int: [0, 2**31, 2**53, 2**63, -(2**63) - 1, 10**400],
    float: [5e-324, 1e-50, 1e308],
}

chance = random.Random(SEEDED["seed"])
numbers = itertools.count()
http = requests.Session()


def call(method: str, path: str, body: Any = None, key: str = "admin") -> Any:
    reply = http.request(method, SEEDED["url"] + path, json=body, headers={"Authorization": f"Bearer {SEEDED[key]}"})
    assert reply.ok, f"{method} {path}: {reply.text}"
    return reply.json()


@schemathesis.serializer("application/x-ndjson")
def as_lines(context: Any, value: Any) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode()


@schemathesis.hook
def before_load_schema(context: Any, document: dict[str, Any]) -> None:
    """The document leaves `data`, `filters` and the like open, since their fields depend on a kind. Fill them in."""
    schemas = document["components"]["schemas"]

    def body(method: str, path: str) -> dict[str, Any]:
        return document["paths"][path][method]["requestBody"]["content"]["application/json"]

    def item(kind: str) -> dict[str, Any]:
        data = copy.deepcopy(schemas[f"Input{kind.title()}"]) | {"required": ["content", *KINDS[kind]]}
        for name in data["required"]:
            data["properties"][name] = data["properties"][name]["anyOf"][0] | {"minLength": 1}
        return {"type": "object", "properties": {"type": {"const": kind}, "data": data}, "required": ["type", "data"]}

    schemas["InputItem"] = body("post", f"{TEMPLATE}/store")["schema"] = {"anyOf": [item(kind) for kind in KINDS]}
    body("patch", f"{TEMPLATE}/memories/{{id}}")["schema"] = schemas["InputFact"]
    for path in ("recall", "search"):
        body("post", f"{TEMPLATE}/{path}")["schema"]["properties"]["filters"] = schemas["InputFilters"]
    del body("put", "/v1/llm")["schema"]["properties"]["url"]


def varied(value: Any, name: str = "") -> Any:
    if name in FORMATS and value is not None and chance.random() < 0.8:
        return chance.choice(FORMATS[name])
    if isinstance(value, dict):
        return {key: varied(each, key) for key, each in value.items()}
    if isinstance(value, list):
        return [varied(each) for each in value]
    if isinstance(value, str) and chance.random() < 0.8:  # names may not be blank or hold control characters
        value = "".join(filter(str.isprintable, value)).strip() or "a"
    return chance.choice(ODD[type(value)]) if type(value) in ODD and chance.random() < 0.04 else value


def damaged(value: Any) -> Any:
    """A line of a real export, with a few of its values replaced by others of any type."""
    if chance.random() < 0.04:
        return chance.choice([None, True, [], {}, [[]], *TIMES, *itertools.chain(*ODD.values())])
    if isinstance(value, dict):
        return {key: damaged(each) for key, each in value.items()}
    return [damaged(each) for each in value] if isinstance(value, list) else value


def memory(kind: str) -> str:
    data = dict.fromkeys([*KINDS[kind], "content"], f"walrus {next(numbers)}")
    return call("POST", f"{P}/store", {"type": kind, "data": data})["uid"]


def proposal() -> str:
    data = {"name": f"rule {next(numbers)}", "content": "Feed the walrus."}
    return call("POST", f"{P}/store", {"type": "principle", "data": data}, "writer")["review"]


def job(*, cancelled: bool) -> str:
    """The worker may finish it first. Then the reply is a 409, which is as worth checking."""
    id_ = call("POST", f"{P}/jobs", {"kind": "curate", "text": "We decided to feed the walrus. " * 300})["id"]
    if cancelled:
        http.post(f"{SEEDED['url']}{P}/jobs/{id_}/cancel", headers={"Authorization": f"Bearer {SEEDED['admin']}"})
    return id_


def existing_id(path: str) -> str:
    """Most operations use up what they act on, so each gets a new one."""
    match path.removeprefix(TEMPLATE).removeprefix("/v1").split("/")[1]:
        case "memories":
            return memory(chance.choice(["fact", *KINDS]))
        case "skills":
            return memory("skill")
        case "review":
            return proposal()
        case "jobs":
            return job(cancelled=path.endswith("retry"))
        case "keys":
            return call("POST", "/v1/keys", {"label": "spare", "projects": ["spare"]})["id"]
        case "grants":
            return chance.choice(SEEDED["grants"])
        case _:
            return "seeded"


@schemathesis.hook
def before_call(context: Any, case: Any, kwargs: dict[str, Any]) -> None:
    path, place = case.operation.path, dict(case.path_parameters or {})
    name = case.operation.definition.raw.get("operationId")
    if "project" in place and chance.random() < 0.9:
        place["project"] = SEEDED["project"]
    if "id" in place and chance.random() < 0.7:
        place["id"] = existing_id(path)
    if path.startswith("/v1/keys/") and any(str(place["id"]) in SEEDED[key] for key in ("admin", "writer")):
        place["id"] = "spare"
    if case.headers and chance.random() < 0.7:  # or most requests would fail on a bad name or a reused key
        case.headers = {key: each for key, each in case.headers.items() if key not in CLAIMS} | {"X-Session": "seeded"}
    case.query, case.body = varied(dict(case.query or {})), varied(case.body)
    if "/memories/" in path and chance.random() < 0.8:
        case.query.pop("kind", None)
    if isinstance(case.body, dict) and chance.random() < 0.7:
        if name == "update":  # the body has the fields of a fact
            place["id"] = memory("fact")
        if name == "bulk":
            case.body["ids"] = [memory(kind) for kind in chance.sample(list(KINDS), 2)]
        if name == "recall":
            case.body = {key: each for key, each in case.body.items() if key != "cursor"} | {"type": list(KINDS)}
        if name == "start_job":  # each kind refuses the fields of the others
            case.body = {key: each for key, each in case.body.items() if key == "kind" or chance.random() < 0.3}
    if path == "/join" and chance.random() < 0.5:
        invited = call("POST", "/v1/invitations", {"name": f"guest {next(numbers)}", "projects": ["spare"]})
        case.headers = dict(case.headers or {}) | {"X-Invitation": invited["token"]}
    if name == "import":
        lines = (json.dumps(damaged(line)) for line in chance.sample(SEEDED["lines"], 5) if line["type"] != "policy")
        place["project"], case.body = f"imported{next(numbers)}", "\n".join([*lines, ascii(case.body)]).encode()
    if name == "delete_project" and place["project"] == SEEDED["project"]:
        place["project"] = case.query["confirm"] = "spare"
        call("PUT", "/v1/projects/spare/state", {"content": "Soon gone."})
    if path == "/v1/llm":  # the server connects to this URL, so it is never a generated one
        case.query.pop("url", None)
        case.body = case.body | {"url": SEEDED["llm"]} if isinstance(case.body, dict) else []
        case.media_type = "application/json"
    case.path_parameters = place


@schemathesis.hook
def after_call(context: Any, case: Any, response: Any) -> None:
    with open("calls.jsonl", "a") as calls:
        print(json.dumps([f"{case.method.upper()} {case.operation.path}", response.status_code]), file=calls)
    if case.method.upper() == "PATCH" and case.operation.path.endswith("/policy") and response.status_code == 200:
        # A closed gate, an excluded term or a quota would refuse the rest of the run.
        call("PATCH", urlsplit(response.request.url).path, SEEDED["policies"][case.operation.path])
