"""Text that must not be on disk: what was purged, and secrets."""

from contextlib import closing

from support.endpoint import Endpoint
from support.replies import ids, ok, refused
from support.samples import fresh_name, item, moment


def test_purge_erases_every_copy(either):
    word, admin = f"zq{fresh_name()}7", either.as_admin()
    ok(either.post("store", item(id="a", title=word, content=f"{word} " * 2000, tags=[word])))
    ok(either.request("PATCH", "memories/a", {"content": f"still {word}"}, {"Idempotency-Key": "k"}))
    either.store(id="bystander")
    either.settle()
    then = moment()
    assert ids(either.search(word)) == ["a"]
    assert word.encode() in either.server.on_disk()
    refused(either.memory("DELETE", "a", purge=True), 403, "admin")
    admin.finish(ok(admin.memory("DELETE", "a", purge=True))["job"])
    assert word.encode() not in either.server.on_disk()
    assert "a" not in ids(either.search(word, as_of=then))
    assert ids(either.recall_at("events", as_of=then)) == ["bystander"]
    refused(either.post("memories/a/restore"), 404)
    assert admin.audit()[0]["action"] == "purge"


def test_purge_erases_what_was_derived_and_forgets_what_cites_it(api):
    for id, sources in {"root": [], "derived": ["root"], "citing": ["derived"], "apart": []}.items():
        api.store(id=id, sources=sources)
    admin = api.server.client().as_admin()
    lines = [line | {"origin": "derived"} if line["data"]["id"] == "derived" else line for line in api.export_lines()]
    ok(admin.import_lines(lines))
    ok(admin.memory("DELETE", "root", purge=True))
    assert ids(admin.recall()) == ["apart"]
    refused(admin.memory("GET", "derived", history=True), 404)
    assert admin.get("citing", history=True)["lifecycle"] == "forgotten"


def test_deleting_a_project_erases_it_and_no_other(api):
    word, admin, neighbour = f"zq{fresh_name()}7", api.as_admin(), api.server.client()
    neighbour.store(id="a")
    api.store(content=word)
    api.set_state(word)
    assert api.search(word)
    refused(admin.request("DELETE", f"/v1/projects/{api.project}", confirm="other"), 400, "confirm")
    admin.finish(ok(admin.request("DELETE", f"/v1/projects/{api.project}", confirm=api.project))["job"])
    assert word.encode() not in api.server.on_disk()
    assert api.search(word) == api.export_lines() == []
    assert ids(neighbour.recall()) == ["a"]


def test_a_secret_reaches_neither_disk_nor_log_nor_model(new_server):
    secret = "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF1hJ3"
    token = f"ghp_{secret}"
    with closing(Endpoint()) as endpoint:
        api = new_server(AGENTMEM_EMBEDDING_API_URL=endpoint.url, AGENTMEM_EMBEDDING_MODEL="first").start().admin
        data = {"title": token, "content": f"walrus <private>{secret}</private>", "tags": [token]}
        data["metadata"] = {"deep": [f"postgres://app:{secret}@db/app"]}
        reply = ok(api.post("store", item(id="a", **data), {"Idempotency-Key": "k"}))
        assert {each["field"] for each in reply["redacted"]} == set(data)
        assert api.update("a", content=f"walrus {token}")["redacted"]
        api.set_state(token)
        api.store("fact", key="token", value={"is": token})
        assert ok(api.import_lines([item(content=token)]))["redacted"] == 1
        api.settle()
        assert "a" in ids(api.search(f"walrus {token}"))
        assert endpoint.about("walrus")
        assert secret.lower().encode() not in api.server.on_disk().lower()
        assert secret not in api.server.log()
        assert endpoint.about(secret) == []
