"""Over REST, the operations that were made for the console: lists, bulk actions, people and the LLM's settings."""

from contextlib import closing
from functools import partial

import pytest
from support.endpoint import Endpoint, Reply
from support.people import UPLOADS, Person, observe
from support.replies import contents, ids, ok, refused
from support.samples import ago, fresh_name, item


def every_page(client, path, **params):
    """The whole list, two at a time. Each page must give the true count."""
    found, totals = [], set()
    while True:
        reply = client.request("GET", path, limit=2, **params)
        found += ok(reply)
        totals.add(int(reply.headers["X-Total-Count"]))
        if "X-Next-Cursor" not in reply.headers:
            assert totals == {len(found)}, path
            return found
        params["cursor"] = reply.headers["X-Next-Cursor"]


def bulk(client, action, *names, **more):
    return client.post("bulk", {"action": action, "ids": names, **more})


def test_every_list_has_a_true_count_and_can_be_read_to_its_end(api):
    admin, names = api.as_admin(), ["n0", "n1", "n2", "n3", "n4"]
    admin.set_policy(require_review=True)
    for place, name in enumerate(names):
        worker = api.using(session=name, agent="codex" if place % 2 else "cursor")
        observe(worker, "start", inject=False)
        worker.store(id=name, content=name)
        worker.store("principle", name=name, content=name)
        api.store("fact", key=name, content=name, effective_at=ago(days=-1 - place))
        admin.set_policy(capture_days=place + 1)
        api.run("digest", date=f"2025-03-0{place + 1}")
    assert ids(every_page(api, "log", show="decisions")) == names[::-1]
    assert contents(every_page(api, "log", show="scheduled")) == names[::-1]
    assert sorted(ids(every_page(api, "sessions"))) == names
    assert sorted(ids(every_page(api, "sessions", host="codex"))) == ["n1", "n3"]
    assert sorted(each["data"]["name"] for each in every_page(admin, "review")) == names
    assert len(set(ids(every_page(api, "jobs", kind="digest")))) == 5
    assert [each["detail"].get("capture_days") for each in every_page(admin, "audit", action="policy")] == [
        5,
        4,
        3,
        2,
        1,
        None,
    ]


def test_the_log_names_the_speaker_conversation_and_branch_and_counts_how_often_it_was_given(api):
    bob, ada = Person(api, "Bob"), Person(api, "Ada")
    bob.start()
    bob.api.store(content="Prices are whole cents", files=["prices.py"])
    for _ in range(2):
        ada.start()
        assert "whole cents" in ada.fire("file", path="prices.py")
    (note,) = ok(api.request("GET", "log", show="decisions"))
    assert [note[name] for name in ("speaker", "session", "branch", "times_given")] == [
        "Bob",
        bob.api.session,
        "main",
        2,
    ]


def test_a_bulk_action_is_all_or_nothing(api):
    bob = api.server.client(api.project, owner="Bob")
    api.as_admin().set_policy(owner_only_edits=True)
    bob.batch([item(id=name, content=name) for name in ("one", "two")])
    api.store(id="theirs")
    before = bob.export_lines()
    refused(bulk(bob, "forget", "one", "theirs", "two"), 403, "nothing was changed", "theirs")
    refused(bulk(bob, "archive", "one", "absent"), 404, "absent")
    refused(bulk(api.as_admin(), "purge", "one", "absent"), 404, "absent")
    refused(bulk(bob, "purge", "one"), 403, "admin")
    assert len(ok(bulk(bob, "forget", "one", "two", dry_run=True))["changed"]) == 2
    assert bob.export_lines() == before
    assert ids(ok(bulk(bob, "forget", "one", "two", "one"))["changed"]) == ["one", "two"]
    assert ids(api.recall()) == ["theirs"]


@pytest.mark.postgres_once
@pytest.mark.parametrize("order", [1, -1])
def test_a_source_and_what_was_derived_from_it_go_together_in_either_order(api, order):
    admin, source = api.as_admin(), api.store(title="Source", content="We chose the zebra library")["uid"]
    api.run("digest", date=ago()[:10])
    (digest,) = api.recall("summaries")
    both = [source, digest["uid"]][::order]
    ok(bulk(api, "forget", *both))
    assert api.recall(["events", "summaries"]) == []
    ok(bulk(api, "restore", source))
    plan = ok(bulk(admin, "purge", source, dry_run=True))
    assert set(both) <= {each["uid"] for each in plan["changed"]}
    assert "purge" not in [each["action"] for each in admin.audit()]
    ok(bulk(admin, "purge", *both))
    for uid in both:
        refused(api.memory("GET", uid, history=True), 404)


def test_a_key_in_anothers_name_is_audited_and_shown_to_that_person(api):
    name, admin = fresh_name(), api.server.client(api.project, owner="Ada", role="admin")

    def join():
        token = ok(admin.post("/v1/invitations", {"name": name, "projects": [api.project]}))["token"]
        return ok(api.using(key=None).post("/join", headers={"X-Invitation": token}))

    person = api.using(key=(own := join())["key"])
    made = ok(admin.post("/v1/keys", {"label": "spare", "projects": [api.project], "owner": name}))
    rotated, second = ok(admin.post(f"/v1/keys/{made['id']}/rotate")), join()
    makers = {key["id"]: key.get("made_by") for key in person.cli("key", "mine", "--json").json}
    assert makers == {own["id"]: None, rotated["id"]: "Ada", second["id"]: "Ada"}
    entries = ok(admin.request("GET", "audit", action="key_create", owner="Ada"))
    assert [each.get("opens_private_of") for each in entries] == [name, name, name, None]


def test_people_shows_when_each_host_last_worked_and_only_an_admin_sees_others(api):
    bob, ada = Person(api, "Bob"), Person(api, "Ada")
    bob.start()
    bob.start()
    bob.api.using(agent="script", session="s1").store()
    everyone = {each["name"]: each for each in ok(api.as_admin().request("GET", "people"))}
    hosts = {each["agent"]: (each["sessions"], bool(each["last_hook_at"])) for each in everyone["Bob"]["hosts"]}
    assert (hosts["claude-code"], everyone["Bob"]["roles"], everyone["Ada"]["hosts"]) == ((2, True), ["write"], [])
    assert [each["name"] for each in ok(ada.api.request("GET", "people"))] == ["Ada"]


def test_no_private_text_reaches_a_teammate_or_an_admin_who_has_not_asked(api):
    bob, ada, admin = Person(api, "Bob"), Person(api, "Ada").api, api.as_admin()
    api.as_admin().set_policy(share="off")
    about = {"id": "quokka", "name": "quokka", "content": "The quokka naps", "visibility": "owner", "pinned": True}
    uid = bob.api.store("principle", **about)["uid"]
    bob.api.store("fact", key="quokka", content="quokka", visibility="owner", effective_at=ago(days=-3))
    bob.session("The quokka should not be mentioned in the uploader", *UPLOADS[1:])
    assert "quokka" in bob.start()
    bob.talk("Where is the quokka?")
    timeline = f"timeline/{bob.api.session}"
    for client in (ada, admin):
        replies = [
            *(client.request("GET", "log", show=show) for show in ("all", "pins", "rules", "unchecked", "scheduled")),
            client.request("GET", "people"),
            client.request("GET", timeline, owner="Bob"),
            client.request("GET", "why", owner="Bob"),
            client.post("preview", {"prompt": "The naps", "expected": uid, "on_branch": "main"}),
            *(bulk(client, action, uid, dry_run=True) for action in ("forget", "archive", "purge")),
        ]
        assert [each.text for each in replies if "quokka" in each.text] == []
    assert "read_private" not in [each["action"] for each in admin.audit()]

    for ask in (
        lambda client: client.request("GET", "log", show="all", private=True),
        lambda client: client.request("GET", timeline, owner="Bob", private=True),
        lambda client: client.post("preview", {"owner": "Bob"}),
    ):
        refused(ask(ada), 403, "admin")
        assert "quokka" in str(ok(ask(admin)))
    assert [each["action"] for each in admin.audit()].count("read_private") == 3


def test_only_an_admin_who_asks_reads_private_memories_and_it_is_audited(api, plain_server):
    uid = api.using(agent="claude").store(visibility="agent", content="A private note")["uid"]
    admin, writer = api.as_admin(), plain_server.client(api.project, role="write")
    asking = {"type": "events", "private": True}

    def audited():
        return [entry["action"] for entry in admin.audit()].count("read_private")

    refused(writer.post("recall", asking), 403, "admin")
    refused(writer.memory("GET", uid, private=True), 403, "admin")
    refused(admin.memory("GET", uid), 404)
    assert (admin.recall(), audited()) == ([], 0)
    assert contents(ok(admin.post("recall", asking))) == ["A private note"]
    assert admin.get(uid, private=True)["content"] == "A private note"
    assert audited() == 2


def test_activity_counts_visible_memories_by_utc_day_and_agent(api):
    assert ok(api.request("GET", "activity")) == []
    written = [("claude", "01T23:59"), ("claude", "03T00:00"), ("claude", "03T23:59"), ("codex", "03T12:00")]
    for agent, at in written:
        api.using(agent=agent).store(content=at, timestamp=f"2025-03-{at}:00Z")
    api.forget(api.store(content="Forgotten", timestamp="2025-03-03")["uid"])
    api.using(agent="codex").store(content="Private", timestamp="2025-03-03", visibility="agent")

    def counts(**params):
        return [(row["day"], row["agent"], row["count"]) for row in ok(api.request("GET", "activity", **params))]

    latest = [("2025-03-03", "claude", 2), ("2025-03-03", "codex", 1)]
    assert counts() == counts(days=3) == [("2025-03-01", "claude", 1), *latest]
    assert counts(days=2) == latest
    refused(api.request("GET", "activity", days=0), 400, "days")


@pytest.mark.sqlite_only
def test_a_saved_llm_key_is_never_returned_and_goes_only_to_its_own_url(new_server):
    admin, secret = new_server().start().admin, "llm-key-for-the-tests"
    save = partial(admin.request, "PUT", "/v1/llm")
    assert ok(admin.post("/v1/llm/test"))["ok"] is False
    with closing(Endpoint()) as first, closing(Endpoint()) as second:
        replies = [ok(save({"url": first.url, "model": "small", "api_key": secret}))]
        replies.append(ok(save({"url": first.url, "model": "large"})))
        refused(save({"url": second.url, "model": "large"}), 400, "api_key")
        replies.append(ok(admin.request("GET", "/v1/llm")))
        assert [(reply["url"], reply["has_key"]) for reply in replies] == [(first.url, True)] * 3
        assert ok(admin.post("/v1/llm/test"))["ok"] is True
        assert [(call.body["model"], call.authorization) for call in first.calls] == [("large", f"Bearer {secret}")]

        first.script = lambda call: Reply(401, {"error": {"message": f"wrong key {secret}"}})
        replies.append(failure := ok(admin.post("/v1/llm/test")))
        assert failure["ok"] is False

        assert ok(save({"url": second.url, "model": "large", "api_key": ""}))["has_key"] is False
        assert ok(admin.post("/v1/llm/test"))["ok"] is True
        assert [call.authorization for call in second.calls] == [None]
    assert ok(save({}))["url"] is None
    audit = ok(admin.request("GET", "/v1/audit"))
    assert [entry["action"] for entry in audit].count("llm") == 4
    assert secret not in f"{replies} {audit} {admin.server.log()}"
