"""The whole of OAuth, with the SDK's client and a real browser."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor

import httpx2
import pytest
from playwright.sync_api import expect
from support.network import HTTP_OPTIONS
from support.oauth import Program, query_of
from support.proxies import listening
from support.replies import contents, ok

pytestmark = pytest.mark.sqlite_only


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


async def remember_through_the_sdk(url, callback, to_open, returned):
    from mcp import Client
    from mcp.client.auth import OAuthClientProvider
    from mcp.client.streamable_http import streamable_http_client
    from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

    async def open_browser(address):
        to_open.set_result(address)

    async def wait_for_browser():
        return AuthorizationCodeResult(**query_of(await asyncio.wait_for(asyncio.wrap_future(returned), 60)))

    metadata = OAuthClientMetadata(client_name="<b>Chat</b>", redirect_uris=[callback])
    auth = OAuthClientProvider(url, metadata, storage := Storage(), open_browser, wait_for_browser)
    async with (
        httpx2.AsyncClient(auth=auth, **HTTP_OPTIONS) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        first, auth.context.token_expiry_time = storage.tokens, 1
        result = await client.call_tool("remember", {"text": "Refunds go through the ledger."})
        assert not result.is_error
        assert storage.tokens.refresh_token != first.refresh_token


def test_a_person_signs_a_program_in_and_out(console, api):
    ada = api.using(key=api.server.key(f"a{api.project}", api.project, owner=f"Ada{api.project}"))
    to_open, returned = Future(), Future()

    def receive(browser):
        if b"/callback" in (request := browser.recv(2**16)).partition(b"\r\n")[0]:
            returned.set_result(request.split()[1].decode())
        browser.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nDone")

    with listening(receive) as port, ThreadPoolExecutor(1) as pool:
        callback = f"http://127.0.0.1:{port}/callback"
        program = pool.submit(
            asyncio.run, remember_through_the_sdk(f"{api.server.url}/mcp", callback, to_open, returned)
        )
        console.page.goto(to_open.result(30))
        console.enter(ada.key)
        expect(console.main).to_contain_text("<b>Chat</b> asks to use the team's memory as Ada")
        expect(console.main).to_contain_text(f"127.0.0.1:{port} (a program on this computer)")
        console.fill({"Project": api.project, "It may": "write"}, console.main)
        console.button("Allow").click()
        # The program can finish before the browser has shown its page, which would then interrupt the next one.
        console.page.wait_for_url(f"{callback}?*")
        program.result(60)
    assert contents(api.recall(["events", "principles", "facts"])) == ["Refunds go through the ledger."]

    console.project = api.project
    console.page.goto(console.address("people"))
    expect(console.main.get_by_role("row").filter(has_text="<b>Chat</b>")).to_contain_text(f"write on {api.project}")
    console.press("Revoke")
    assert ada.cli("grant", "list").json == []


def test_a_person_changes_key_by_pasting_a_link_and_names_a_new_project(console, api):
    program, reader = Program(api.server), api.server.client(role="read", owner=f"Bob{api.project}")
    console.page.route("https://chat.example/**", lambda route: route.fulfill(body="Done"))
    console.page.goto(program.authorize().headers["location"])
    expect(console.main).to_contain_text("Sign in to connect a program")
    console.enter(reader.key)
    expect(console.main.get_by_role("option")).to_have_text([reader.project, "Read only"])

    console.button("Use another key").click()
    expect(console.key_field).to_be_visible()
    console.enter(api.cli("console").json["url"])
    console.fill({"Project": api.project}, console.main)
    console.button("Allow").click()
    console.page.wait_for_url("https://chat.example/**")
    tokens = ok(program.exchange(query_of(console.page.url)["code"]))
    with api.using(key=tokens["access_token"]).mcp(path="/mcp?tools=all") as mcp:
        assert mcp.call("whoami")["projects"] == [api.project]
