"""Making, limiting and ending keys."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from support.replies import eventually, ids, ok, refused
from support.samples import fresh_name, item


def create(admin, *projects, **fields):
    return admin.post("/v1/keys", {"label": "tests", "projects": projects, **fields})


def listed(admin):
    return {key["id"]: key for key in ok(admin.request("GET", "/v1/keys"))}


def test_a_key_is_shown_once_and_writes_by_default(api):
    made = ok(create(api.server.admin, api.project))
    assert re.fullmatch(rf"am_{made['id']}_[A-Za-z0-9_]{{22,}}", made["key"])
    entry = listed(api.server.admin)[made["id"]]
    assert entry.items() >= {"label": "tests", "projects": [api.project], "role": "write"}.items()
    assert made["key"][-16:] not in str(entry)
    assert "argon2" not in str(entry)
    assert api.using(key=made["key"]).store()["version"] == 1


@pytest.mark.cold_start
def test_the_database_holds_an_argon2id_hash_and_not_the_key(new_server):
    server = new_server()
    key = server.admin.key
    held = server.on_disk()
    assert b"$argon2id$" in held
    assert key[-16:].encode() not in held


@pytest.mark.parametrize(
    "header", ["Bearer", "Bearer am_", "Bearer am_0_0", "Basic {key}", "Bearer {key}x", "Bearer {short}", "{short}"]
)
def test_a_wrong_key_is_refused_even_after_the_right_one_was_accepted(api, header):
    api.stats()
    headers = {"Authorization": header.format(key=api.key, short=api.key[:-1])}
    reply = api.request("GET", "stats", headers=headers)
    refused(reply, 401)
    assert reply.headers["WWW-Authenticate"].startswith("Bearer")


def test_a_wrong_secret_does_not_lock_out_the_right_one(api):
    client = api.server.client(role="write")
    wrong = client.key[:-1] + ("a" if client.key[-1] != "a" else "b")
    refused(client.using(key=wrong).request("GET", "stats"), 401)
    assert client.stats()["total"] == 0


@pytest.mark.sqlite_only
def test_valid_callers_are_served_during_a_flood_of_wrong_keys(api):
    api.stats()
    prefix = api.key[:-8]
    wrong = [f"{prefix}{n:08}" if n % 2 else f"am_{n:012}_{'x' * 32}" for n in range(200)]
    with ThreadPoolExecutor(8) as pool:
        flood = pool.map(lambda key: api.using(key=key).request("GET", "stats").status_code, wrong)
        for _ in range(10):
            api.store()
        assert set(flood) == {401}
    assert api.stats()["total"] == 10


def test_a_new_key_may_be_used_by_many_requests_at_once(api):
    client = api.server.client(role="write")
    with ThreadPoolExecutor(16) as pool:
        assert len(set(pool.map(lambda _: client.store()["id"], range(16)))) == 16


def test_a_revoked_key_stops_at_once(api):
    made = ok(create(api.server.admin, api.project))
    client = api.using(key=made["key"])
    client.store()
    ok(api.server.admin.request("DELETE", f"/v1/keys/{made['id']}"))
    refused(client.post("store", item()), 401)
    assert api.stats()["total"] == 1


def test_the_cli_creates_and_revokes_keys_under_a_running_server(api):
    flags = ["--label=ci", f"--projects={api.project},other", "--role=read", "--owner=ada", "--agent=bot"]
    made = api.server.cli("key", "create", *flags, "--expires=90d", "--format=json").json
    expected = {"label": "ci", "role": "read", "owner": "ada", "agent": "bot"}
    assert made.items() >= expected.items()
    assert set(made["projects"]) == {api.project, "other"}
    lifetime = datetime.fromisoformat(made["expires_at"]) - datetime.now(UTC)
    assert timedelta(days=89) < lifetime <= timedelta(days=90)
    client = api.using(key=made["key"])
    eventually(lambda: client.request("GET", "stats").is_success, "the new key", timeout=1)

    assert made["id"] in api.server.cli("key", "list").text
    assert api.server.cli("key", "revoke", made["id"]).code == 0
    time.sleep(1)  # The promised bound.
    refused(client.request("GET", "stats"), 401)


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_key_stops_when_it_expires(api):
    client = api.server.client(expires="2s")
    assert client.stats()["total"] == 0
    eventually(lambda: client.request("GET", "stats").status_code == 401, "the key to expire", timeout=10)


def test_rotation_ends_the_old_secret_and_keeps_the_owner_and_scope(api):
    old = ok(create(api.server.admin, api.project, agent="bot"))
    api.using(key=old["key"]).store(id="mine", visibility="agent")
    new = ok(api.server.admin.post(f"/v1/keys/{old['id']}/rotate"))
    assert all(new[field] == old[field] for field in ("owner", "projects", "role", "agent", "label"))
    refused(api.using(key=old["key"]).request("GET", "stats"), 401)
    assert ids(api.using(key=new["key"]).recall()) == ["mine"]


@pytest.mark.parametrize(
    "bad",
    [{"projects": []}, {"projects": ["a/b"]}, {"role": "root"}, {"expires": "soon"}, {"expires": "9" * 30 + "d"}],
    ids=str,
)
def test_a_bad_key_request_names_the_field(api, bad):
    refused(api.server.admin.post("/v1/keys", {"label": "x", "projects": ["a"]} | bad), 400, *bad)


def test_an_unknown_key_id_is_not_found(api):
    refused(api.server.admin.request("DELETE", "/v1/keys/absent"), 404)
    refused(api.server.admin.post("/v1/keys/absent/rotate"), 404)


def test_a_project_admin_cannot_make_a_wider_key(api):
    admin = api.server.client(role="admin")
    assert ok(create(admin, admin.project, role="admin"))["projects"] == [admin.project]
    for projects in (["*"], [api.project], [admin.project, api.project]):
        refused(create(admin, *projects), 403)


def test_a_project_admin_governs_only_keys_wholly_within_its_projects(api):
    admin = api.server.client(role="admin")
    inside = ok(create(api.server.admin, admin.project))
    for projects in (["*"], [api.project], [admin.project, api.project]):
        outside = ok(create(api.server.admin, *projects))
        assert outside["id"] not in listed(admin)
        assert admin.request("DELETE", f"/v1/keys/{outside['id']}").status_code in (403, 404)
        assert admin.post(f"/v1/keys/{outside['id']}/rotate").status_code in (403, 404)
        assert api.using(key=outside["key"]).stats()["total"] == 0
    assert inside["id"] in listed(admin)
    ok(admin.request("DELETE", f"/v1/keys/{inside['id']}"))


def test_a_key_lists_only_its_own_projects(api):
    mine, theirs = fresh_name(), fresh_name()
    for project in (mine, theirs):
        api.using(project=project).store()

    def names(client):
        return {project["name"] for project in ok(client.request("GET", "/v1/projects"))}

    assert names(api.server.client(mine, role="read")) == {mine}
    assert names(api) >= {mine, theirs}


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_the_rate_limit_is_per_key_and_says_when_to_retry(new_server):
    server = new_server(AGENTMEM_RATE_LIMIT="3").start()
    busy, calm = server.client(role="read"), server.client(role="read")
    replies = (busy.request("GET", "stats") for _ in range(200))
    limited = next(reply for reply in replies if not reply.is_success)
    refused(limited, 429)
    assert calm.stats()["total"] == 0
    time.sleep(int(limited.headers["Retry-After"]))
    assert busy.stats()["total"] == 0
