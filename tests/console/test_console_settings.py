"""An admin's jobs: projects, people, keys, the policy, the audit log and the LLM."""

import re
import socket
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect
from support.people import Person
from support.replies import eventually, ok, refused
from support.samples import ago, fresh_name

pytestmark = pytest.mark.sqlite_only


def whoami(api, key):
    return api.using(key=key).request("GET", "/v1/whoami")


def test_a_project_is_created_and_a_teammate_invited_and_seen_at_work(console, api):
    keyed, name = api.server.client(role="write").project, fresh_name()
    console.sign_in(api.as_admin(), "projects")
    expect(console.switcher.get_by_role("option", name=keyed)).to_have_count(1)
    console.button("Create a project").click()
    console.confirm("Create", {"Name": (project := fresh_name())})
    expect(console.switcher).to_have_value(project)

    console.button("Invite a teammate").click()
    console.fill({"Their name": name})
    console.button("Invite", console.dialog).click()
    token = console.dialog.locator("pre").inner_text().split()[-1]
    joined = ok(api.using(key=None).post("/join", headers={"X-Invitation": token}))
    teammate = api.using(key=joined["key"], project=project, agent="codex", session="s1")
    ok(teammate.post("observe", {"events": [{"kind": "start"}]}))
    console.confirm("I have saved it")
    expect(console.main.get_by_role("row", name=name)).to_contain_text("codex · hooks last worked")


def test_a_key_is_made_rotated_and_revoked_and_the_audit_log_says_by_whom(console, api):
    bob = Person(api, name := fresh_name())
    console.sign_in(api.server.client(api.project, owner="Ada", role="admin"), "keys", q="laptop")

    def secret(button, days):
        end = datetime.now(UTC) + timedelta(days=days)
        expect(console.dialog.get_by_role("status")).to_contain_text("It stops working on")
        console.button(button, console.dialog).click()
        expect(console.dialog).to_contain_text("It expires on")
        for _ in range(3):
            console.page.keyboard.press("Escape")
        expect(console.dialog).to_be_visible()
        url, key = re.search(r"agentmem install --url=(\S+) --key=(\S+)", console.dialog.inner_text()).groups()
        console.confirm("I have saved it")
        assert (url, key in console.page.content()) == (api.server.url, False)
        (listed,) = [each for each in ok(bob.api.request("GET", "/v1/whoami/keys")) if each["label"] == "laptop"]
        assert abs(datetime.fromisoformat(listed["expires_at"]) - end) < timedelta(minutes=5)
        return key

    console.button("Create a key").click()
    expect(console.dialog).to_contain_text("It works until it is revoked.")
    console.fill({"Label": "laptop", "Role": "read", "In the name of": name, "Expires": "In 6 months"})
    first = secret("Create key", 180)
    assert [ok(whoami(api, first))[each] for each in ("role", "projects")] == ["read", [api.project]]
    console.button("Rotate").click()
    console.fill({"Expires": "In a year"})
    second = secret("Rotate", 365)
    console.button("Revoke").click()
    console.confirm("Revoke")
    for key in (first, second):
        refused(whoami(api, key), 401)

    console.open("audit")
    console.narrow({"Action": "Revoked a key"})
    expect(console.main.locator("tbody tr")).to_have_text([re.compile("Ada.*Revoked a key.*laptop")])
    console.narrow({"Action": "Made a key", "Who": "Ada"})
    expect(console.main.get_by_text(f"can read {name}'s private memories")).to_have_count(2)

    console.page.get_by_role("button", name="Sign out").click()
    console.expect_signed_out()
    console.sign_in(bob.api, "people")
    expect(console.main.get_by_role("alert")).to_contain_text("could use it to read your private memories")


def test_every_policy_can_be_set_and_only_for_the_project_that_is_shown(console, api):
    admin, other = api.as_admin(), api.server.client()
    other.store()
    console.sign_in(admin, "policy")
    settings = [*ok(admin.request("GET", "policy")), *ok(admin.request("GET", "/v1/policy"))]
    assert sorted(console.main.locator("[name]").evaluate_all("all => all.map((each) => each.name)")) == sorted(
        settings
    )

    sharing, limits = (console.main.locator("section").nth(place) for place in (0, 1))
    console.fill({"Excluded terms, one on each line": "a,b\n c ", "Require review": True}, sharing)
    console.fill({"Quota in MiB": "5"}, limits)
    for section in (sharing, limits):
        with console.page.expect_response("**/set_policy"):
            console.button("Save", section).click()
    saved = ok(admin.request("GET", "policy"))
    assert [saved[name] for name in ("excluded_terms", "require_review", "quota_mb")] == [["a,b", "c"], True, 5]

    console.fill({"Quota in MiB": "7"}, limits)
    held = []
    console.page.route("**/get_policy", lambda route: held.append(route))
    console.switcher.select_option(other.project)
    old_form = console.page.locator("main[inert] form").nth(1)
    with console.page.expect_response("**/set_policy"):
        old_form.evaluate("form => form.requestSubmit()")  # no person can, since the old page takes no input
    assert ok(other.request("GET", "policy"))["quota_mb"] == 0


def test_an_llm_at_which_nothing_listens_is_shown_with_its_cause_and_its_key_can_be_removed(console, new_server):
    admin = new_server().start().admin
    admin.store(content="We chose the zebra library")
    console.url = admin.server.url
    console.sign_in(admin, "llm")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        console.fill({"Endpoint": url, "Model": "small", "API key": "llm-key"}, console.main)
        console.press("Save")
        admin.queue("digest", date=ago()[:10])
        eventually(lambda: admin.stats()["llm"]["state"] == "failing", "the digest to fail")
        console.open("overview")
        expect(console.main.get_by_role("alert").first).to_contain_text(
            re.compile("LLM has been failing.*no answer from.*127.0.0.1")
        )
        assert admin.stats()["llm"]["tokens_today"] == 0
        console.open("llm")
        console.press("Remove the saved key")
        assert [ok(admin.request("GET", "/v1/llm"))[name] for name in ("url", "has_key")] == [url, False]


@pytest.mark.sqlite_only
def test_a_metrics_key_is_made_for_the_server_and_not_offered_to_agents(console, api):
    console.sign_in(api.server.admin.using(project=api.project), "keys")
    console.button("Create a key").click()
    for role, projects in (("metrics", "*"), ("write", api.project), ("metrics", "*")):
        console.fill({"Label": "prometheus", "Role": role})
        expect(console.dialog.get_by_label("Projects")).to_have_value(projects)
    console.button("Create key", console.dialog).click()
    expect(console.dialog.locator("pre")).to_have_text([re.compile("^am_")])
    assert api.using(key=console.dialog.locator("pre").inner_text()).metrics()
