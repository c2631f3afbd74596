"""The console in real Chromium, and over REST the operations that were made for it."""

import json
import os
import re
import shutil
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright
from support.endpoint import Endpoint, Reply
from support.replies import contents, ids, ok, refused
from support.samples import ALL_KINDS, fresh_name, item

pytestmark = pytest.mark.sqlite_only

MARKUP = '<script>window.ran = 1</script><img src="/planted" onerror="window.ran = 1"><b>bold</b>'
ADMIN_PAGES = ["Keys", "Policy", "Audit log", "LLM"]
WRITES = re.compile(
    r"^(Edit|Archive|Forget|Restore|Purge|Set a fact|Keep|Both|Accept|Reject|Run|Consolidate|Save|Close|Open|Enable"
    r"|Disable|Retire|Undo|Retry)"
)


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop in this thread until it stops, so it must not outlive the module."""
    if not (chromium := shutil.which("chromium")):
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("the console's browser tests need `chromium` on the PATH (apt-get install chromium)")
    with sync_playwright() as playwright:
        options = {"executable_path": chromium, "args": ["--disable-background-networking"]}
        with closing(playwright.chromium.launch(**options)) as launched:
            expect.set_options(timeout=15_000)
            yield launched


class Console:
    """A browser tab with cookies of its own. Controls are found by role and name."""

    def __init__(self, context, server):
        self.context, self.server, self.page = context, server, context.new_page()
        self.errors, self.requests = [], []
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.main, self.dialog = self.page.get_by_role("main"), self.page.get_by_role("dialog")
        self.menu, self.key_field = self.page.get_by_role("navigation"), self.page.get_by_label("API key")

    def button(self, name):
        return self.main.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.main.get_by_role("link", name=name, exact=True)

    def confirm(self, name):
        self.dialog.get_by_role("button", name=name, exact=True).click()
        expect(self.dialog).to_have_count(0)

    def enter(self, key):
        self.page.goto(f"{self.server.url}/admin")
        self.key_field.fill(key)
        self.button("Sign in").click()

    def sign_in(self, client):
        self.project = client.project
        self.enter(client.key)
        expect(self.menu).to_be_visible()
        self.errors.clear()  # the 401 by which the page learnt that nobody was signed in

    def open(self, name, **params):
        """Goes to a page, and waits until it has replaced the last one."""
        url = f"{self.server.url}/admin#/{name}?{urlencode({'project': self.project} | params)}"
        if url != self.page.url:
            before = self.main.element_handle()
            self.page.goto(url)
            before.wait_for_element_state("hidden")

    def expect_signed_out(self):
        expect(self.button("Sign in")).to_be_visible()
        expect(self.menu).to_have_count(0)


@pytest.fixture
def console(browser, plain_server):
    with closing(browser.new_context()) as context:
        context.set_default_timeout(15_000)
        yield Console(context, plain_server)


def in_session(client, **data):
    """Opens a session as a hook would, and stores an event in it."""
    session = fresh_name()
    ok(client.post("inject", {"events": [{"kind": "prompt", "text": "walrus"}], "inject": True, "session": session}))
    return session, client.using(session=session).store(**data)


def fill(client, text):
    """Puts `text` in everything that the console shows, and returns the pages that show it."""
    client.batch([item(kind, content=text) for kind in ALL_KINDS])
    client.batch([item("fact", content=f"The walrus {verb} awake {text}") for verb in ("is", "is not")])
    client.set_state(text)
    session, event = in_session(client, title=text, content=f"walrus {text}")
    client.update(event["uid"], content=f"The walrus {text}")
    assert client.run("review")["conflicts"]
    return {
        "memories": {},
        "memory": {"id": event["uid"]},
        "state": {},
        "lab": {"q": "walrus"},
        "context": {"q": "walrus"},
        "session": {"id": session},
        "review": {},
        "jobs": {"type": "week"},
    }


def test_a_key_signs_in_with_a_guarded_cookie_that_signing_out_ends(console, api):
    console.enter("am_wrong")
    expect(console.main.get_by_role("alert")).not_to_be_empty()
    assert console.context.cookies() == []

    console.sign_in(api)
    (cookie,) = console.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["path"]) == (True, "Strict", "/admin")
    assert api.key not in cookie["value"]
    assert console.page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]

    console.page.get_by_role("button", name="Sign out").click()
    console.expect_signed_out()
    console.context.add_cookies([cookie])
    console.page.reload()
    console.expect_signed_out()


def test_a_link_signs_in_once(console, plain_server):
    url = plain_server.cli("console").json["url"]
    console.page.goto(url)
    expect(console.menu.get_by_role("link", name="LLM")).to_be_visible()
    assert "token" not in console.page.url
    assert url.partition("token=")[2] not in plain_server.log()

    console.context.clear_cookies()
    console.page.goto("about:blank")
    console.page.goto(url)
    console.expect_signed_out()
    expect(console.main.get_by_role("alert").first).to_contain_text("link")
    assert console.context.cookies() == []


def test_the_content_security_policy_is_strict_and_enforced(console, plain_server):
    header = console.page.goto(f"{plain_server.url}/admin").headers["content-security-policy"]
    policy = dict(directive.split(maxsplit=1) for directive in header.split(";"))
    assert {policy[name] for name in ("default-src", "frame-ancestors", "base-uri")} == {"'none'"}
    assert {policy[name] for name in ("script-src", "style-src", "connect-src")} == {"'self'"}
    attempt = "() => { try { document.body.innerHTML = '<b>x</b>' } catch (error) { return error.name } }"
    assert console.page.evaluate(attempt) == "TypeError"


def test_every_page_loads_without_an_error_and_shows_markup_as_text(console, api):
    showing = fill(api, MARKUP)
    console.sign_in(api.as_admin())
    listed = [re.match(r"#/(\w+)", a.get_attribute("href"))[1] for a in console.menu.get_by_role("link").all()]
    assert {"overview", "sessions", "skills", "keys", "policy", "audit", "llm"} <= set(listed)
    for name, params in ({name: {} for name in listed} | showing).items():
        console.open(name, **params)
        expect(console.main.get_by_role("heading", level=1), name).to_be_visible()
        if name == "context":  # exactly what an agent is given, in which closing tags are defused
            expect(console.main).to_contain_text(MARKUP.replace("</", "&lt;/"))
        elif name in showing:
            expect(console.main, name).to_contain_text(MARKUP)
        assert console.main.locator("script, img[onerror]").count() == 0, name
        assert console.page.evaluate("window.ran") is None, name
        assert console.errors == [], name
    own = (f"{api.server.url}/admin", f"{api.server.url}/ready")
    assert [url for url in console.requests if not url.startswith(own)] == []


def test_an_edit_is_saved_and_shown_as_a_diff(console, api):
    uid = api.store(content="Deploys run on Monday")["uid"]
    console.sign_in(api)
    console.open("memory", id=uid)
    console.button("Edit").click()
    console.dialog.get_by_role("textbox", name="Content").fill("Deploys run on Friday")
    console.confirm("Save")
    expect(console.main.get_by_role("deletion")).to_have_text(["Monday"])
    expect(console.main.get_by_role("insertion")).to_have_text(["Friday"])
    assert contents(api.get(uid, history=True)["versions"]) == ["Deploys run on Monday", "Deploys run on Friday"]


def test_selected_memories_are_forgotten_and_restored(console, api):
    api.batch([item(id=name, title=name, content=name) for name in ("one", "two", "three")])
    console.sign_in(api)
    console.open("memories")
    for name in ("one", "two"):
        console.main.get_by_role("checkbox", name=f"Select {name}").check()
    console.button("Forget").click()
    expect(console.link("one")).to_have_count(0)
    assert ids(api.recall()) == ["three"]

    console.main.get_by_role("combobox", name="Showing").select_option("forgotten")
    console.button("Apply").click()
    expect(console.link("one")).to_be_visible()
    assert "lifecycle=forgotten" in console.page.url
    console.main.get_by_role("checkbox", name="Select all").check()
    console.button("Restore").click()
    expect(console.link("one")).to_have_count(0)
    assert sorted(ids(api.recall())) == ["one", "three", "two"]


def test_a_purge_asks_first_and_cannot_be_restored(console, api):
    uid = api.store(id="doomed")["uid"]
    api.store(id="spared", title="Spared", content="Other content")
    console.sign_in(api.as_admin())
    console.open("memory", id=uid)
    console.button("Purge").click()
    console.confirm("Close")
    assert api.get(uid)["lifecycle"] == "active"
    console.button("Purge").click()
    console.confirm("Purge")
    expect(console.main.get_by_role("checkbox", name="Select Spared")).to_be_visible()
    refused(api.post(f"memories/{uid}/restore"), 404)
    assert "purge" in [entry["action"] for entry in api.as_admin().audit()]


def test_a_session_is_undone_after_a_preview(console, api):
    api.store(id="earlier", content="Other content")
    session, _ = in_session(api, id="mistake")
    console.sign_in(api)
    console.open("sessions")
    console.link(session).click()
    console.main.get_by_role("button", name="Undo").click()
    expect(console.dialog).to_contain_text("mistake")
    expect(console.dialog).not_to_contain_text("earlier")
    assert "mistake" in ids(api.recall())
    console.confirm("Undo")
    assert ids(api.recall()) == ["earlier"]


def test_a_conflict_is_settled_by_keeping_one_side(console, api):
    older, _ = (api.store("fact", content=f"The walrus {verb} awake") for verb in ("is", "is not"))
    api.run("review")
    console.sign_in(api)
    console.open("review")
    expect(console.button("Keep this one")).to_have_count(2)
    console.button("Keep this one").first.click()
    expect(console.button("Keep this one")).to_have_count(0)
    assert ids(api.recall("facts")) == [older["id"]]
    assert len(api.inbox(status="accepted")) == 1


def test_a_new_key_is_shown_once_with_its_install_line_and_works(console, api):
    console.sign_in(api.as_admin())
    console.open("keys")
    console.main.get_by_role("textbox", name="Label").fill(label := fresh_name())
    console.main.get_by_role("combobox", name="Role").select_option("read")
    console.button("Create key").click()
    url, key = re.search(r"agentmem install --url=(\S+) --key=(\S+)", console.dialog.inner_text()).groups()
    assert url == api.server.url
    console.confirm("Close")
    expect(console.main.get_by_role("row", name=label)).to_be_visible()
    assert key not in console.page.content()
    identity = ok(api.using(key=key).request("GET", "/v1/whoami"))
    assert (identity["role"], identity["projects"]) == ("read", [api.project])


def test_a_read_key_sees_no_write_controls_and_no_other_project(console, api, plain_server):
    showing, other = fill(api, "Plain words"), plain_server.client()
    del showing["session"]  # another owner's
    other.store(content="Not for the reader")
    console.sign_in(plain_server.client(api.project, role="read"))
    expect(console.page.get_by_role("combobox", name="Project").get_by_role("option")).to_have_text([api.project])
    assert not set(ADMIN_PAGES) & set(console.menu.get_by_role("link").all_inner_texts())
    for name, params in ({"overview": {}, "skills": {}} | showing).items():
        console.open(name, **params)
        expect(console.main.get_by_role("heading", level=1), name).to_be_visible()
        expect(console.main.get_by_role("button", name=WRITES), name).to_have_count(0)
        expect(console.main.get_by_role("checkbox"), name).to_have_count(0)
        assert other.project not in console.page.content()
    assert console.errors == []

    console.open("memories", project=other.project)
    expect(console.main.get_by_role("alert")).not_to_be_empty()
    assert "Not for the reader" not in console.page.content()
    body = {"project": api.project, "content": "overwritten"}
    url = f"{plain_server.url}/admin/api/set_state"
    assert console.context.request.post(url, data=body, headers={"X-Agentmem-Console": "1"}).status == 403
    assert api.state()["content"] == "Plain words"


@pytest.fixture
def other_site(tmp_path):
    """The port of a second web server, which serves `tmp_path`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        yield site.server_port
        site.shutdown()


def test_a_form_on_another_site_changes_nothing(console, api, other_site, tmp_path):
    api.set_state("untouched")
    console.sign_in(api)
    url, body = f"{api.server.url}/admin/api/set_state", {"project": api.project, "content": "a=b"}
    # A text/plain form sends name=value, which here makes valid JSON.
    name, value = json.dumps(body).split("=")
    (tmp_path / "index.html").write_text(
        f"<form method=post enctype=text/plain action='{url}'>"
        f"<input type=hidden name='{name}' value='{value}'><button>Send</button></form>"
    )
    # Another port is the same site, to which SameSite does not apply.
    for host, has_cookie in (("localhost", False), ("127.0.0.1", True)):
        console.page.goto(f"http://{host}:{other_site}/")
        with console.page.expect_navigation(url=url) as sent:
            console.page.get_by_role("button", name="Send").click()
        assert sent.value.status == 403
        assert ("cookie" in sent.value.request.all_headers()) == has_cookie
    assert api.state()["content"] == "untouched"

    assert console.context.request.post(url, data=body, headers={"X-Agentmem-Console": "1"}).ok
    assert api.state()["content"] == "a=b"


def test_revoking_a_key_ends_its_session(console, api, plain_server):
    uid = api.store(content="Before the revocation")["uid"]
    key = ok(plain_server.admin.post("/v1/keys", {"label": "leaver", "projects": [api.project]}))
    console.sign_in(api.using(key=key["key"]))
    console.open("memory", id=uid)
    assert plain_server.cli("key", "revoke", key["id"]).code == 0
    console.button("Forget").click()
    console.expect_signed_out()
    assert "Before the revocation" not in console.page.content()
    assert api.get(uid)["lifecycle"] == "active"
    console.page.reload()
    console.expect_signed_out()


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
