"""A team lead's jobs: adding, correcting and reviewing memories, and looking back at sessions."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect
from support.people import PHONE_RULE, UPLOAD_TASK, UPLOADS, Person, observe
from support.replies import contents, ids, ok, refused
from support.samples import ago, item, moment

sqlite_only = pytest.mark.sqlite_only


@pytest.mark.parametrize("engine", ["postgres"], indirect=True)
def test_what_is_added_edited_pinned_and_retracted_is_what_agents_get(console, api):
    """The main flow, and the one that runs on PostgreSQL."""
    ada, bob = Person(api, "Ada"), Person(api, "Bob")
    console.sign_in(ada.api)
    for kind, values in {
        "rule": {"The rule, with its reason": "Deploys run on Monday"},
        "note": {"What was decided, why, and the exact values": "Invoices are numbered by year"},
        "fact": {"Key": "port", "The fact": "The API listens on port 8080"},
        "skill": {"Name": "release", "When to use it": "Releasing the shop", "The steps": "release with make promote"},
    }.items():
        console.button(f"Add a {kind}").click()
        console.confirm("Add", values)
    assert [words in bob.start() for words in ("Monday", "8080", "Invoices")] == [True, True, False]

    console.button("Edit").click()
    console.confirm("Save", {"Text": "Deploys run on Friday"})
    expect(console.items).to_contain_text([re.compile("Deploys run on Friday.*Ada.*given 3 times")])
    console.redrawn(console.link("Deploys run on Friday").click)
    expect(console.main.locator(".text del")).to_have_text(["Monday"])
    expect(console.main.locator(".text ins")).to_have_text(["Friday"])
    console.open("knowledge", list="skills")
    console.button("Edit").click()
    console.confirm("Save", {"Text": "Run make ship"})
    assert [(each["name"], each["content"]) for each in api.recall("skills")] == [("release", "Run make ship")]
    console.open("knowledge", list="decisions")
    console.press("Pin")
    console.open("knowledge", list="facts")
    console.press("Retract")

    console.open("preview", on_branch="main")
    shown = console.main.locator("pre").text_content()
    assert shown == ada.start()
    assert [words in shown for words in ("Friday", "Monday", "8080", "Invoices")] == [True, False, False, True]
    console.fill({"A memory that you expect": "port 8080"}, console.main)
    console.press("Preview")
    expect(console.main).to_contain_text("It is forgotten.")


@sqlite_only
def test_ones_own_private_and_archived_memories_can_be_changed(console, api):
    ada = Person(api, "Ada").api
    uid = ada.store(content="Mine alone", visibility="agent")["uid"]
    console.sign_in(ada, "memory", id=uid)
    console.press("Pin")
    console.press("Archive")
    console.button("Edit").click()
    console.confirm("Save", {"Text": "For everyone"})
    console.press("Restore")
    assert api.recall() == []
    console.button("Edit").click()
    console.confirm("Save", {"Who gets it": "shared"})
    assert [(each["content"], each["pinned"]) for each in api.recall()] == [("For everyone", True)]

    console.button("Edit").click()
    api.update(uid, content="Changed meanwhile")
    console.fill({"Text": "Too late"})
    console.button("Save", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("changed this meanwhile")
    assert contents(api.recall()) == ["Changed meanwhile"]


@sqlite_only
def test_the_review_is_done_by_keyboard_alone(console, hybrid):
    api, bob, ada = hybrid, Person(hybrid, "Bob"), Person(hybrid, "Ada")
    bob.session(*UPLOADS)
    bob.session(*PHONE_RULE)
    older, _ = (api.store("fact", content=f"The walrus {verb} awake") for verb in ("is", "is not"))
    api.run("review")
    before = ada.ask(UPLOAD_TASK)
    console.url = api.server.url
    console.sign_in(ada.api)
    keyboard, focused = console.page.keyboard, console.page.locator(":focus")

    keyboard.type("je")
    expect(console.dialog.get_by_label("Text")).to_have_value(re.compile("phone numbers.*[.]$"))
    keyboard.press("Escape")
    expect(focused).to_contain_text("phone numbers")
    console.button("Add a rule").focus()
    keyboard.press("Enter")
    keyboard.press("Escape")
    expect(console.button("Add a rule")).to_be_focused()

    keyboard.type("jj")
    expect(focused).to_contain_text("Possible conflict")
    console.redrawn(lambda: keyboard.press("1"))
    assert (ids(api.recall("facts")), len(api.inbox(status="accepted"))) == ([older["id"]], 1)
    expect(focused).to_contain_text("phone numbers")
    console.redrawn(lambda: keyboard.press("d"))
    expect(focused).to_contain_text("8 MB")
    console.redrawn(lambda: keyboard.press("a"))
    expect(console.link("Learned lately 0")).to_be_visible()
    assert (ada.rules(), ada.ask(UPLOAD_TASK)) == ([], before)
    assert "8 MB" in before


@sqlite_only
def test_selected_memories_are_retracted_restored_and_purged_with_what_rests_on_them(console, api):
    api.batch([item(id=name, title=name, content=name) for name in ("one", "two", "three")])
    console.sign_in(api.as_admin(), "memories")
    console.fill({"Select one": True, "Select two": True}, console.main)
    console.press("Retract")
    assert ids(api.recall()) == ["three"]
    console.narrow({"Showing": "forgotten"})
    assert "lifecycle=forgotten" in console.page.url
    console.fill({"Select all on this page": True}, console.main)
    console.press("Restore")
    assert sorted(ids(api.recall())) == ["one", "three", "two"]

    api.run("digest", date=(day := ago()[:10]))
    console.open("memories")
    console.fill({"Select one": True, "Select two": True}, console.main)
    console.button("Purge").click()
    expect(console.dialog.get_by_role("listitem")).to_have_count(3)
    expect(console.dialog).to_contain_text(day)
    console.button("Close", console.dialog).click()
    assert len(api.recall()) == 3
    console.fill({f"Select {day}": True}, console.main)
    console.button("Purge").click()
    console.confirm("Purge")
    assert ids(api.recall()) == ["three"]
    refused(api.post("memories/one/restore"), 404)
    assert "purge" in [entry["action"] for entry in api.as_admin().audit()]


@sqlite_only
def test_times_and_dates_are_the_viewers(console, api):
    zone = ZoneInfo(console.page.evaluate("Intl.DateTimeFormat().resolvedOptions().timeZone"))
    for content, at in (("old", "2025-03-01T00:00:00Z"), ("new", "2025-03-02T10:32:40Z")):
        api.store("fact", key="colour", content=content, value=content, effective_at=at)
    changed, today = datetime(2025, 3, 2, 10, 32, tzinfo=UTC).astimezone(zone), datetime.now(zone).date()
    console.sign_in(api, "state")
    expect(console.page.get_by_text(f"Times are in {zone.key}")).to_be_visible()
    expect(console.main.get_by_role("row", name="colour")).to_contain_text(f"{changed.hour}:32 GMT")
    for minutes, value in ((-1, "old"), (0, "new")):
        console.narrow({f"As of ({zone.key})": f"{changed + timedelta(minutes=minutes):%Y-%m-%dT%H:%M}"})
        expect(console.main.get_by_role("cell", name=value, exact=True)).to_be_visible()

    console.open("state")
    before = moment()
    for key, day in (("today", today), ("later", today + timedelta(days=31))):
        console.button("Add a fact").click()
        console.confirm("Add", {"Key": key, "The fact": f"From {key}", "Takes effect": str(day)})
    facts = {each["key"]: each for each in api.recall("facts")}
    assert (sorted(facts), facts["today"]["effective_at"] > before) == (["colour", "today"], True)
    expect(console.main.locator("section", has_text="Scheduled (1)")).to_contain_text("From later")

    console.open("memory", id=facts["colour"]["uid"])
    console.button("Edit").click()
    console.confirm("Save", {"Text": "newest"})
    assert [api.get(facts["colour"]["uid"]).get(name) for name in ("content", "value")] == ["newest", None]
    console.open("jobs")
    expect(console.main.get_by_label("Day", exact=True)).to_have_value(str(today))


@sqlite_only
def test_a_session_reads_as_it_happened_and_only_its_own_writes_are_undone(console, api):
    ada, bob = (Person(api, name).api.using(session="main") for name in ("Ada", "Bob"))
    rule = api.store("principle", name="deploys", content="Deploys run on Monday")["uid"]
    edited, forgotten = (api.store(title=title, content=f"{title} text")["uid"] for title in ("Edited", "Forgotten"))
    ada.store(title="Hers", content="Her text")
    observe(bob, "prompt", text="Tidy the notes")
    bob.store(title="His", content="His text")
    bob.update(edited, content="Bad text")
    bob.forget(forgotten)
    bob.set_state("Halfway")
    api.update(rule, content="Deploys run on Friday")
    api.as_admin().set_policy(require_review=True)
    bob.store("principle", name="Proposed", content="Proposed text")
    ok(bob.post("sessions/main/end"))

    console.sign_in(api.as_admin(), "sessions")
    row = console.main.get_by_role("row", name="Bob")
    expect(row).to_contain_text("ended")
    console.redrawn(row.get_by_role("link").click)
    expect(console.main.get_by_role("list")).not_to_contain_text("Tidy the notes")
    console.redrawn(console.link("Show it, which is audited").click)
    steps = [
        "Said.*Tidy the notes",
        "Deploys run on Monday",
        "Wrote.*His text",
        "Changed.*Bad text",
        "Forgot",
        "Halfway",
    ]
    expect(console.main.get_by_role("listitem")).to_contain_text(list(map(re.compile, steps)))

    console.button("Undo its writes").click()
    expect(console.dialog.get_by_role("listitem")).to_contain_text(["His", "Edited", "Forgotten", "Proposed"])
    expect(console.dialog).not_to_contain_text("Hers")
    assert len(api.as_admin().inbox()) == 1
    console.confirm("Undo")
    assert sorted(contents(api.recall())) == ["Edited text", "Forgotten text", "Her text"]
    assert api.as_admin().inbox() == []
    console.button("Undo its writes").click()
    expect(console.toast).to_contain_text("Nothing changed")


@sqlite_only
def test_work_through_hooks_shows_and_long_lists_go_on(console, api):
    for n in range(52):
        observe(api.using(session=f"s{n}"), "command", inject=False, text="make")
    console.sign_in(api.as_admin(), "overview")
    expect(console.main.locator(".tiles")).to_contain_text("Sessions52")
    expect(console.main).not_to_contain_text("Attach your first agent")
    console.open("sessions")
    expect(console.main).to_contain_text("1–50 of 52")
    console.redrawn(console.link("Next").click)
    expect(console.main.get_by_role("table").get_by_role("link")).to_have_text(["s1", "s0"])

    failed = api.queue("review")
    api.finish(failed)
    api.server.query("UPDATE jobs SET status = 'failed', error = 'The disk was full' WHERE id = ?", failed)
    for day in range(1, 27):
        api.queue("digest", date=f"2025-03-{day:02}")
    console.open("overview")
    console.redrawn(console.link("1 job failed").click)
    expect(console.main.get_by_role("row", name="review")).to_contain_text("The disk was full")
    console.press("Retry")
    api.finish(failed)
