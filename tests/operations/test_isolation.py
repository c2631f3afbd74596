"""No operation crosses a project or a role. The cases come from the registry, so none can be left out."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from urllib.parse import quote

import pytest
from support.mcp_client import MCP_MODES, rpc
from support.oauth import Program, at_console
from support.replies import ok, refused
from support.samples import ALL_KINDS, fresh_name, item

from sidecar.operations import OPERATIONS

ROLES = ["read", "write", "admin"]
SECRET = "walrus-in-the-vault"

# A valid call of each operation, as MCP arguments. `{id}`, `{key}`, `{project}` and the like name those of
# the tenant that is called on. A new operation fails here until it has its line.
CALLS = {
    "session": {},
    "get_state": {},
    "set_state": {"content": "overwritten"},
    "store": item(id="{id}", content="overwritten"),
    "store_batch": {"items": [item(id="{id}", content="overwritten")]},
    "recall": {"type": "events"},
    "search": {"query": "walrus"},
    "get": {"id": "{id}"},
    "update": {"id": "{id}", "data": {"content": "overwritten"}},
    "forget": {"id": "{id}"},
    "restore": {"id": "{id}"},
    "export_markdown": {},
    "stats": {},
    "activity": {},
    "console_link": {},
    "get_llm": {},
    "set_llm": {},
    "context": {"query": "walrus"},
    "remember": {"text": "overwritten"},
    "learn": {"dry_run": True},
    "observe": {"events": [{"kind": "prompt", "text": "walrus"}], "inject": True, "session": "s"},
    "inject": {"events": [{"kind": "prompt", "text": "walrus"}], "inject": True, "session": "s"},
    "list_sessions": {},
    "get_session": {"id": "s"},
    "timeline": {"id": "s"},
    "why": {},
    "list_grants": {},
    "revoke_grant": {"id": "{grant}"},
    "preview": {"prompt": "walrus"},
    "bulk": {"action": "forget", "ids": ["{id}"]},
    "people": {},
    "my_keys": {},
    "log": {},
    "invite": {"name": "Intruder", "projects": ["{project}"]},
    "update_key": {"id": "{key}", "label": "renamed"},
    "archive": {"id": "{id}"},
    "undo": {"session": "any"},
    "delete_project": {"confirm": "{project}"},
    "get_job": {"id": "{job}"},
    "start_job": {"kind": "review"},
    "end_session": {"id": "any"},
    "list_jobs": {},
    "retry_job": {"id": "{cancelled}"},
    "cancel_job": {"id": "{cancelled}"},
    "test_llm": {},
    "list_proposals": {},
    "accept": {"id": "{proposal}"},
    "reject": {"id": "{proposal}"},
    "skill_feedback": {"id": "{skill}", "outcome": "failure"},
    "get_policy": {},
    "set_policy": {"owner_only_edits": True},
    "get_server_policy": {},
    "set_server_policy": {"read_enabled": True},
    "get_audit": {},
    "get_server_audit": {},
    "export": {},
    "import": {"lines": [item(id="{id}", content="overwritten")]},
    "preview_import": {"lines": [item(id="{id}", content="overwritten")]},
    "repository_status": {"name": "team-shop"},
    "repository_report": {
        "name": "team-shop",
        "default_branch": "main",
        "verdicts": [{"uid": "{id}", "branch": "spike", "status": "merged"}],
    },
    "list_projects": {},
    "whoami": {},
    "create_key": {"label": "intruder", "projects": ["{project}"]},
    "list_keys": {},
    "revoke_key": {"id": "{key}"},
    "rotate_key": {"id": "{key}"},
}

every_operation = pytest.mark.parametrize("name", OPERATIONS)
in_project = pytest.mark.parametrize("name", [name for name, op in OPERATIONS.items() if op.in_project])
too_low = pytest.mark.parametrize(
    ("name", "role"), [(name, role) for name, op in OPERATIONS.items() for role in ROLES[: ROLES.index(op.role)]]
)


class Tenant:
    """A project with something of everything in it."""

    def __init__(self, server):
        self.client = server.client()
        self.project = self.client.project
        stored = self.client.batch([item(kind, content=SECRET) for kind in ALL_KINDS])
        self.uid, self.skill = stored[0]["uid"], stored[ALL_KINDS.index("skill")]["uid"]
        self.client.batch([item("fact", content=f"The {SECRET} {verb} awake") for verb in ("is", "is not")])
        self.client.set_state(SECRET)
        self.spare = self.client.store()["uid"]
        self.client.forget(self.spare)
        self.key = ok(
            server.admin.post("/v1/keys", {"label": SECRET, "projects": [self.project], "owner": fresh_name()})
        )

    @cached_property
    def job(self):
        return ok(self.client.as_admin().memory("DELETE", self.spare, purge=True))["job"]

    @cached_property
    def cancelled(self):
        """A digest of an empty day. Queued behind a closed read gate, it cannot finish first."""
        admin = self.client.as_admin()
        admin.set_policy(read_enabled=False)
        job = self.client.queue("digest", date="2001-01-01")
        ok(self.client.post(f"jobs/{job}/cancel"))
        admin.set_policy(read_enabled=True)
        return job

    @cached_property
    def grant(self):
        person = self.client.using(key=self.key["key"])
        self.token = Program(self.client.server).sign_in(person)["access_token"]
        return ok(person.request("GET", "/v1/grants"))[0]["id"]

    @cached_property
    def proposal(self):
        return self.client.run("review")["conflicts"][0]["proposal"]

    def snapshot(self):
        keys = ok(self.client.server.admin.request("GET", "/v1/keys"))
        mine = [key | {"used_at": None} for key in keys if self.project in key["projects"]]
        policy, decided = ok(self.client.request("GET", "policy")), self.client.inbox(status="rejected")
        records = [each | {"caveat": None} for each in self.client.recall(ALL_KINDS)]  # `proposal` makes a dispute
        signed_out = [each for each in self.client.as_admin().audit() if each["action"] == "grant_revoke"]
        return records, self.client.state(), policy, decided, mine, signed_out

    def arguments(self, name):
        text = json.dumps(CALLS[name])
        for slot, value in {"{id}": self.uid, "{key}": self.key["id"], "{project}": self.project}.items():
            text = text.replace(slot, value)
        return json.loads(re.sub(r"\{(\w+)\}", lambda slot: getattr(self, slot[1]), text))


def over_rest(client, name, arguments):
    operation, arguments = OPERATIONS[name], arguments | {"project": client.project}
    path = re.sub(r"\{(\w+)\}", lambda slot: quote(arguments.pop(slot[1]), safe=""), operation.path)
    arguments.pop("project", None)
    if name == "import":
        return client.import_lines(arguments["lines"])
    if operation.method in ("GET", "DELETE"):
        return client.request(operation.method, path, **arguments)
    return client.request(operation.method, path, arguments["data"] if name == "update" else arguments)


def over_mcp(client, name, arguments):
    """The text of the tool error, which must be the same on both protocol revisions."""
    errors = set()
    for mode in MCP_MODES:
        with client.mcp(mode, "/mcp?tools=all") as mcp:
            errors.add(mcp.error(name, **arguments))
    (error,) = errors
    return error


@pytest.fixture(scope="module")
def tenant(plain_server):
    return Tenant(plain_server)


@pytest.fixture(scope="module")
def keys(plain_server, tenant):
    return {role: plain_server.key(tenant.project, role=role) for role in ROLES}


@pytest.fixture(scope="module")
def outsider(plain_server):
    """An admin, but of another project."""
    return plain_server.client(role="admin")


@pytest.fixture(scope="module")
def snapshots(tenant, keys):
    """How the tenant stood at first, and after each test."""
    return [tenant.snapshot()]


@pytest.fixture
def victim(tenant, snapshots):
    """The tenant, which the test must leave as it was."""
    yield tenant
    snapshots.append(tenant.snapshot())
    assert snapshots[-1] == snapshots[-2]


def test_every_operation_has_a_call():
    assert set(CALLS) == set(OPERATIONS)


def test_no_route_bypasses_the_registry(plain_server):
    paths = plain_server.openapi["paths"]
    documented = {(method.upper(), path) for path in paths for method in paths[path] if path.startswith("/v1")}
    assert documented == {(operation.method, operation.path) for operation in OPERATIONS.values()}


@every_operation
def test_the_call_succeeds_with_the_declared_role(plain_server, name):
    """So the refusals below are about the key, and not about a faulty call."""
    own = Tenant(plain_server)
    client = (
        plain_server.admin
        if OPERATIONS[name].whole_server
        else plain_server.client(own.project, role=OPERATIONS[name].role)
    )
    arguments, before = own.arguments(name), own.snapshot()
    if name in ("get_session", "timeline"):  # only its owner may read one
        ok(client.post("inject", CALLS["inject"]))
    if name == "revoke_grant":  # a reader may revoke their own
        client = own.client.server.client(own.project, role="read", owner=own.key["owner"])
    reply = over_rest(client, name, arguments)
    assert reply.is_success, reply.text
    assert OPERATIONS[name].role != "read" or name == "revoke_grant" or own.snapshot() == before


@every_operation
@pytest.mark.sqlite_only
def test_no_key_gets_nothing(victim, name):
    nobody, arguments = victim.client.using(key=None), victim.arguments(name)
    refused(over_rest(nobody, name, arguments), 401)
    call = rpc("tools/call", name=name, arguments=arguments | {"project": victim.project})
    refused(nobody.post("/mcp", call), 401)


@too_low
@pytest.mark.sqlite_only
def test_too_low_a_role_gets_nothing(victim, keys, name, role):
    client, arguments = victim.client.using(key=keys[role]), victim.arguments(name)
    message = refused(over_rest(client, name, arguments), 403, OPERATIONS[name].role)
    assert message in over_mcp(client, name, arguments)


@pytest.mark.parametrize("name", [name for name, op in OPERATIONS.items() if op.whole_server])
def test_a_projects_admin_does_not_govern_the_server(outsider, name):
    assert refused(over_rest(outsider, name, CALLS[name]), 403) in over_mcp(outsider, name, CALLS[name])


@in_project
@pytest.mark.sqlite_only
def test_another_projects_key_gets_nothing_and_cannot_tell_whether_it_exists(victim, outsider, name):
    intruder, arguments, absent = outsider.using(project=victim.project), victim.arguments(name), fresh_name()
    message = refused(over_rest(intruder, name, arguments), 403)
    other = refused(over_rest(outsider.using(project=absent), name, arguments), 403)
    assert other.replace(absent, victim.project) == message
    assert message in over_mcp(intruder, name, arguments)
    assert message in over_mcp(outsider, name, arguments | {"project": victim.project})


@every_operation
def test_knowing_anothers_uid_or_key_id_opens_nothing(victim, outsider, name):
    """The outsider calls within its own project, where its role allows everything."""
    arguments = victim.arguments(name)
    replies = [over_rest(outsider, name, arguments).text]
    with outsider.mcp(path="/mcp?tools=all") as mcp:
        replies.append(mcp.attempt(name, **arguments)[1])
    for reply in replies:
        assert SECRET not in reply
        assert victim.project not in reply or victim.project in str(arguments)


@pytest.fixture(scope="module")
def signed_in(plain_server):
    """A program that the server's admin has let write to another project."""
    admin = plain_server.admin.using(project=fresh_name())
    return admin.using(key=Program(plain_server).sign_in(admin)["access_token"])


@pytest.fixture(scope="module")
def scraper(plain_server):
    return plain_server.cli("key", "create", "--label=prometheus", "--role=metrics").text.strip()


@pytest.mark.sqlite_only
def test_a_grant_reaches_only_its_project_only_over_mcp_and_without_its_keys_powers(victim, signed_in):
    with signed_in.mcp(path="/mcp?tools=all") as mcp:
        listed = mcp.tools()
        for name, operation in OPERATIONS.items():
            arguments = victim.arguments(name)
            refused(over_rest(signed_in, name, arguments), 401)
            if operation.in_project:
                assert "forbidden" in mcp.error(name, **arguments | {"project": victim.project})
            if operation.role == "admin" or not (operation.in_project or name in ("whoami", "list_projects")):
                assert name not in listed
                assert "forbidden" in mcp.error(name, **arguments)
        assert victim.project not in mcp.text("list_projects")
    refused(signed_in.request("GET", "/metrics"), 401)
    refused(signed_in.post("/admin/signin", {"key": signed_in.key}, {"X-Agentmem-Console": "1"}), 401)


@pytest.mark.sqlite_only
def test_consent_needs_a_sign_in_that_covers_the_project(victim, outsider):
    program, answer = Program(outsider.server), {"allow": True, "project": victim.project}
    refused(program.consent(outsider, **answer), 403)
    refused(outsider.post("/admin/consent", answer, {"X-Agentmem-Console": "1"}), 401)
    refused(outsider.post("/admin/consent", answer, {"X-Agentmem-Console": "1", "Origin": "https://a.example"}), 403)
    refused(at_console(outsider, "/admin/api/revoke_grant", {"id": victim.grant}), 404)


@pytest.mark.sqlite_only
def test_a_metrics_key_reads_the_metrics_and_nothing_else(victim, scraper):
    client = victim.client.using(key=scraper)
    assert client.metrics()
    assert victim.project not in client.request("GET", "/metrics").text
    for name in OPERATIONS:
        refused(over_rest(client, name, victim.arguments(name)), 403, "/metrics and nothing else")
    refused(client.post("/mcp", rpc("tools/list")), 403)
    refused(client.post("/admin/signin", {"key": scraper}, {"X-Agentmem-Console": "1"}), 403)
    refused(client.as_admin().post("/v1/keys", {"label": "x", "role": "metrics", "projects": ["a"]}), 400, "*")


def test_a_project_in_the_body_or_a_header_does_not_override_the_path(victim, outsider):
    reply = outsider.post("recall", {"type": "events", "project": victim.project})
    assert SECRET not in reply.text
    assert SECRET not in outsider.request("GET", "state", project=victim.project).text
    assert SECRET not in outsider.request("GET", "state", headers={"X-Project": victim.project}).text


def test_project_names_match_whole_and_by_case(victim):
    key = victim.client.server.key(victim.project[:-1], victim.project + "x", victim.project.upper(), "p%")
    refused(victim.client.using(key=key).request("GET", "state"), 403)


@pytest.mark.slow
def test_two_tenants_with_the_same_ids_interleave_and_see_only_their_own(server):
    def work(word, other):
        client = server.client(role="write")
        with client.mcp(name_project=False) as mcp:
            for n in range(5):
                client.store(id="same", title=word, content=f"The {word} sleeps {n}")
                mcp.call("store", **item("entity", id="shared-name", content=f"The {word} sleeps {n}"))
                client.set_state(word)
                client.settle()
                for seen in (
                    client.get("same", history=True),
                    client.recall("entities"),
                    client.search(f"{word} {other} sleeps"),
                    client.briefing(),
                    client.export(),
                    mcp.text("search", query="sleeps"),
                    mcp.text("session"),
                ):
                    assert word in str(seen)
                    assert other not in str(seen)
        assert client.stats()["total"] == 2

    assert server.admin
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, ["walrus", "quokka"], ["quokka", "walrus"]))
