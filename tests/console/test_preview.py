"""The preview gives the hook's own text, and a reason for whatever it leaves out."""

import pytest
from support.people import UPLOAD_TASK, UPLOADS, Person
from support.replies import ok, refused
from support.samples import ago, item


def preview(client, **args):
    return ok(client.post("preview", {"on_branch": "main", **args}))


def texts(made):
    return [step["text"] for step in made["steps"]]


@pytest.mark.postgres_once
def test_it_is_the_hooks_text_for_that_person_and_records_nothing(either):
    bob, admin = Person(either, "Bob"), either.as_admin()
    bob.session(*UPLOADS)
    bob.api.store("principle", name="tabs", content="I indent with tabs", visibility="owner")
    either.store(title="Thumbnails", content="Thumbnails are 640 px wide", files=["shop/uploader.py"])
    either.set_state("Uploads are next")
    either.settle()

    def recorded():
        return [ok(admin.request("GET", path)) for path in ("sessions", "log")]

    before, asked = recorded(), {"prompt": UPLOAD_TASK, "file": "shop/uploader.py"}
    own, admins = preview(bob.api, **asked), preview(admin, owner="Bob", **asked)
    assert recorded() == before
    real = [bob.start(), bob.fire("prompt", text=UPLOAD_TASK), bob.fire("file", path="shop/uploader.py")]
    assert texts(own) == texts(admins) == real
    assert all(words in "".join(real) for words in ("with tabs", "Their last session", "8 MB", "640 px"))


def test_a_person_with_a_read_key_is_not_told_to_save(api):
    api.store("principle")
    reader = api.server.client(api.project, owner="Rea", role="read").using(agent="claude-code", session="s1")
    own, admins = preview(reader), preview(api.as_admin(), owner="Rea")
    real = ok(reader.post("inject", {"events": [{"kind": "start", "source": "startup"}], "inject": True}))["text"]
    assert texts(own) == texts(admins) == [real]


def test_of_many_long_rules_each_is_given_or_has_a_reason(api):
    rules = [
        f"Rule {n} is that module{n} keeps its own cache. " + "It has a reason. " * (n % 4 * 30) for n in range(70)
    ]
    stored = api.batch([item("principle", name=f"rule-{n}", content=text) for n, text in enumerate(rules)])
    huge = api.store("principle", name="huge", content="Keep it short. " * 1000, importance=1)
    ada = Person(api, "Ada")
    made = preview(ada.api, prompt="Rename the cache of module3")
    assert texts(made) == [ada.start(), ada.fire("prompt", text="Rename the cache of module3")]
    given = {each["uid"]: each["why"] for step in made["steps"] for each in step["given"]}
    omitted = {each["uid"]: each["why"] for each in made["omitted"]}
    assert sorted([*given, *omitted]) == sorted(each["uid"] for each in [*stored, huge])
    assert [uid for uid, why in given.items() if "too long" in why] == [huge["uid"]]
    assert {("budget" in why, "so many rules" in why) for why in omitted.values()} == {(True, False), (False, True)}


def test_each_kind_of_omission_has_its_reason(hybrid):
    api, bob = hybrid, Person(hybrid, "Bob")
    bob.session("The zebra library is slow to import")

    def stored(kind="event", client=api, **data):
        return client.store(kind, **{"content": "Invoices are numbered by year"} | data)["uid"]

    archived, forgotten, replaced = (stored(content=f"Number {n}") for n in range(3))
    ok(api.post(f"memories/{archived}/archive"))
    api.forget(forgotten)
    stored(content="Number 4", supersedes=[replaced])
    reasons = {
        "private to Bob": stored(client=bob.api, visibility="owner"),
        "It is archived": archived,
        "It is forgotten": forgotten,
        "It is superseded": replaced,
        "takes effect only at": stored("fact", key="region", effective_at=ago(days=-30)),
        "It is a summary": stored("summary"),
        "status is draft": stored("skill", status="draft"),
        "unmerged work on spike": stored(content="Avatars are round", branch="spike"),
        "short facts with a key": stored("fact", content="The office has a piano"),
        "not tied to a.py": stored(content="The mascot is an otter"),
    }
    api.settle()
    for reason, uid in reasons.items():
        verdict = preview(api.as_admin(), prompt=UPLOAD_TASK, file="a.py", expected=uid)["expected"]
        assert (verdict["given"], reason in verdict["why"]) == (False, True), (reason, verdict)

    otter, (capture, *_) = reasons["not tied to a.py"], bob.api.recall(origin="captured")
    assert "raw capture" in preview(bob.api, expected=capture["uid"])["expected"]["why"]
    assert "no prompt" in preview(api, expected=otter)["expected"]["why"]
    assert "too little in common" in preview(api, prompt=UPLOAD_TASK, expected=otter)["expected"]["why"]
    near = "Fix the crash in the error page, which shows a stack trace where the logo of an animal should be"
    assert "Its relevance to the prompt is" in preview(api, prompt=near, expected=otter)["expected"]["why"]
    assert preview(api, prompt="Draw our otter mascot on the error page", expected=otter)["expected"]["given"]
    refused(api.post("preview", {"expected": "absent"}), 404, "expected")
    api.as_admin().set_policy(inject=False)
    assert (bob.start(), texts(made := preview(api)), "`inject` is off" in made["note"]) == ("", [], True)
