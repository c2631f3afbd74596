"""Signing in and out, and what keeps other sites and lesser keys out."""

import json
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect
from support.proxies import certificate, listening, relay
from support.replies import contents, eventually, ok

pytestmark = pytest.mark.sqlite_only


def test_a_key_signs_in_with_a_guarded_cookie_and_signing_out_starts_afresh(console, api, plain_server):
    console.page.goto(f"{plain_server.url}/admin")
    console.enter("am_wrong")
    expect(console.main.get_by_role("alert")).not_to_be_empty()
    assert console.context.cookies() == []

    console.sign_in(api, "memories")
    (cookie,) = console.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["path"]) == (True, "Strict", "/admin")
    assert api.key not in cookie["value"]
    assert console.page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]

    console.page.get_by_role("button", name="Sign out").click()
    console.expect_signed_out()
    assert console.page.url == f"{plain_server.url}/admin"
    console.context.add_cookies([cookie])
    console.page.reload()
    console.expect_signed_out()

    other = plain_server.client(role="write")
    console.enter(other.key)
    expect(console.switcher).to_have_value(other.project)
    expect(console.main.get_by_role("heading", level=1)).to_have_text("What the team knows")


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
    eventually(lambda: api.using(key=key["key"]).request("GET", "state").status_code == 401, "the server to notice")
    console.button("Retract").click()
    console.expect_signed_out()
    assert "Before the revocation" not in console.page.content()
    assert api.get(uid)["lifecycle"] == "active"
    console.page.reload()
    console.expect_signed_out()


def test_it_works_behind_tls_and_says_when_the_server_is_gone(console, new_server, tmp_path):
    server = new_server().start()
    with listening(lambda client: relay(client, server.port), certificate(tmp_path)[1]) as port:
        console.url = f"https://127.0.0.1:{port}"
        console.sign_in(server.admin)
        assert [cookie["secure"] for cookie in console.context.cookies()] == [True]
        console.button("Add a rule").click()
        console.confirm("Add", {"The rule, with its reason": "We never deploy on Fridays"})
        assert contents(server.admin.recall("principles")) == ["We never deploy on Fridays"]
        console.open("people")
        console.button("Invite a teammate").click()
        console.fill({"Their name": "Bob"})
        console.button("Invite", console.dialog).click()
        expect(console.dialog).to_contain_text(re.compile(f"agentmem join {console.url} "))
        console.confirm("I have saved it")

        server.stop()
        console.open("knowledge")
        expect(console.main.get_by_role("heading")).to_have_text("The server cannot be reached")
        expect(console.key_field).to_have_count(0)
        server.start()
        console.press("Try again")
        expect(console.items).to_contain_text(["We never deploy on Fridays"])
