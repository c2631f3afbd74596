"""A program signs in with OAuth, and gets no more than its person allowed, for no longer than their key works."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.mcp_client import rpc
from support.oauth import CALLBACK, Program, at_console, query_of
from support.proxies import NAME, certificate, listening
from support.replies import contents, ok, refused
from support.samples import fresh_name, item

from sidecar.web.oauth.clients import Documents


@pytest.fixture(scope="module")
def program(plain_server):
    return Program(plain_server)


@pytest.fixture
def ada(plain_server):
    return plain_server.client(owner=f"Ada {fresh_name()}")


def acting(person, tokens):
    return person.using(key=tokens["access_token"])


def works(person, tokens):
    status = acting(person, tokens).post("/mcp", rpc("ping")).status_code
    assert status in (200, 401)
    return status == 200


def error(reply, status=400):
    assert reply.status_code == status, reply.text
    return reply.json()["error"]


def grants(person):
    return [each for each in ok(person.request("GET", "/v1/grants")) if each["project"] == person.project]


@pytest.mark.sqlite_only
def test_without_a_public_url_there_is_no_oauth(hybrid):
    assert hybrid.using(key=None).post("/mcp", rpc("ping")).headers["www-authenticate"] == "Bearer"
    for path in ("/.well-known/oauth-protected-resource/mcp", "/.well-known/oauth-authorization-server", "/authorize"):
        refused(hybrid.server.http.get(path), 404)
    refused(hybrid.server.http.post("/register", json={"redirect_uris": [CALLBACK]}), 404)
    refused(at_console(hybrid, "/admin/consent", {}), 404, "AGENTMEM_PUBLIC_URL")


@pytest.mark.sqlite_only
def test_a_401_leads_to_the_metadata(api):
    url, http = api.server.url, api.server.http
    challenge = api.using(key=None).post("/mcp", rpc("ping")).headers["www-authenticate"]
    assert challenge == f'Bearer resource_metadata="{url}/.well-known/oauth-protected-resource/mcp", scope="read write"'
    resource = ok(http.get(challenge.split('"')[1], headers={"Origin": "https://chat.example"}))
    assert (resource["resource"], resource["authorization_servers"]) == (f"{url}/mcp", [url])
    metadata = ok(http.get("/.well-known/oauth-authorization-server"))
    assert (metadata["issuer"], metadata["token_endpoint"]) == (url, f"{url}/token")
    assert metadata["code_challenge_methods_supported"] == ["S256"]


def test_a_grant_acts_as_its_person_and_is_listed_audited_and_stored_hashed(program, ada):
    ada.store(content="My own walrus", visibility="owner")
    back = query_of(ok(program.consent(ada, allow=True, project=ada.project, role="write"))["go_to"])
    assert (back["state"], back["iss"]) == ("a b&c", ada.server.url)
    tokens = ok(program.exchange(back["code"]))
    assert (tokens["scope"], tokens["expires_in"]) == ("read write", 3600)
    with acting(ada, tokens).mcp(name_project=False) as mcp:
        assert "My own walrus" in mcp.text("search", query="walrus")
        stored = mcp.call("store", **item(content=f"My token is {tokens['access_token']}"))
    me, record = ok(ada.request("GET", "/v1/whoami")), ada.get(stored["id"])
    assert (record["owner"], record["content"]) == (me["owner"], "My token is [REDACTED:agentmem-token]")
    [grant] = grants(ada)
    assert (grant["client"], grant["role"], grant["key_id"]) == ("Chat", "write", me["key_id"])

    assert ada.cli("grant", "revoke", grant["id"]).json["id"] == grant["id"]
    assert not works(ada, tokens)
    assert error(program.refresh(tokens["refresh_token"])) == "invalid_grant"
    assert ada.cli("grant", "list").json == []
    assert [each["action"] for each in ada.as_admin().audit()][:2] == ["grant_revoke", "grant_create"]
    kept = ada.server.on_disk() + ada.server.log().encode()
    assert not any(each.encode() in kept for each in (back["code"], tokens["access_token"], tokens["refresh_token"]))


@pytest.mark.sqlite_only
def test_a_grant_is_never_wider_than_the_key_or_the_answer(program, api):
    reader = api.server.client(api.project, role="read")
    assert ok(program.consent(reader))["roles"] == ["read"]
    refused(program.consent(reader, allow=True, project=api.project, role="write"), 403, "role")
    refused(program.consent(reader, allow=True, project=fresh_name()), 403)
    refused(program.consent(api.as_admin(), allow=True, project=api.project, role="admin"), 403, "role")
    refused(program.consent(api.as_admin(), allow=True, project="*"), 400, "project")
    refused(program.consent(reader, allow=True, project="\ud800"), 403)

    tokens = program.sign_in(api.as_admin(), "read")
    tokens = ok(program.refresh(tokens["refresh_token"], scope="read write offline_access"))
    assert tokens["scope"] == "read"
    reply = acting(api, tokens).post("/mcp", rpc("tools/call", name="store", arguments=item()))
    refused(reply, 403, "write")
    assert reply.headers["www-authenticate"].startswith('Bearer error="insufficient_scope", ')
    assert api.recall() == []


@pytest.mark.sqlite_only
def test_a_refusal_goes_back_to_the_program_and_leaves_nothing(program, ada):
    back = query_of(ok(program.consent(ada, allow=False))["go_to"])
    assert back == {"error": "access_denied", "state": "a b&c", "iss": ada.server.url}
    assert grants(ada) == []


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"code_verifier": "v" * 64}, "invalid_grant"),
        ({"code": "amo_" + "0" * 64}, "invalid_grant"),
        ({"code": "\0"}, "invalid_grant"),
        ({"redirect_uri": "https://chat.example/other"}, "invalid_request"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"resource": "http://[/mcp"}, "invalid_target"),
    ],
)
@pytest.mark.postgres_once
def test_a_code_needs_its_own_verifier_redirect_and_resource(program, api, change, code):
    assert error(program.exchange(**{"code": program.code(api)} | change)) == code


@pytest.mark.sqlite_only
def test_one_programs_code_and_tokens_are_of_no_use_to_another(program, api):
    other, tokens = Program(api.server), program.sign_in(api)
    assert error(other.exchange(program.code(api), code_verifier=program.verifier)) == "invalid_grant"
    assert error(other.refresh(tokens["refresh_token"])) == "invalid_grant"
    assert error(program.refresh(tokens["access_token"])) == "invalid_grant"
    assert not works(api, {"access_token": tokens["refresh_token"]})
    for client, stays in ((other, True), (program, False)):
        api.server.http.post(
            "/revoke", data={"client_id": client.id, "token": tokens["refresh_token"]}
        ).raise_for_status()
        assert works(api, tokens) == stays


@pytest.mark.sqlite_only
def test_nobody_is_sent_to_an_address_that_was_not_registered(program, api):
    for uri in (f"{CALLBACK}/more", "https://chat.example:8443/callback", "http://127.0.0.1/callback"):
        assert error(program.authorize(redirect_uri=uri)) == "invalid_request"
    assert error(program.authorize(client_id="unknown")) == "invalid_request"
    asked = query_of(program.authorize().headers["location"])
    asked["request"] = asked["request"].replace("chat.example", "thief.example")
    refused(at_console(api, "/admin/consent", asked | {"allow": True, "project": api.project}), 400, "not valid")

    local = Program(api.server, redirect_uris=["http://localhost/callback"])
    assert "/admin#/consent" in local.authorize(redirect_uri="http://localhost:5123/callback").headers["location"]
    assert error(local.authorize(redirect_uri="http://localhost:5123/other")) == "invalid_request"


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
    ],
)
def test_a_wrong_request_goes_back_with_the_reason(program, change, code):
    back = query_of(program.authorize(**change).headers["location"])
    assert (back["error"], back["iss"]) == (code, program.server.url)


def test_a_code_that_is_used_twice_ends_its_grant(program, api):
    code = program.code(api)
    tokens = ok(program.exchange(code))
    assert error(program.exchange(code)) == "invalid_grant"
    assert not works(api, tokens)
    assert api.as_admin().audit()[0]["detail"]["reason"] == "a code was used twice"


def test_a_refresh_token_rotates_and_one_that_is_used_again_ends_its_grant(program, api):
    first = program.sign_in(api)
    second = ok(program.refresh(first["refresh_token"]))
    assert works(api, second)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(program.refresh, [second["refresh_token"]] * 4))
    [third] = [reply.json() for reply in replies if reply.is_success]
    assert not works(api, third)
    assert error(program.refresh(third["refresh_token"])) == "invalid_grant"


def test_an_access_token_expires_and_can_be_renewed(program, api):
    tokens = program.sign_in(api)
    lapse = "UPDATE grant_tokens SET expires_at = 0 WHERE purpose = 'access' AND grant_id = ?"
    api.server.query(lapse, grants(api)[0]["id"])
    challenge = acting(api, tokens).post("/mcp", rpc("ping")).headers["www-authenticate"]
    assert challenge.startswith('Bearer error="invalid_token", resource_metadata=')
    assert works(api, ok(program.refresh(tokens["refresh_token"])))


@pytest.mark.parametrize(
    ("method", "path", "body"), [("DELETE", "", None), ("POST", "/rotate", {}), ("PATCH", "", {"projects": ["other"]})]
)
@pytest.mark.postgres_once
def test_a_grant_ends_with_its_key(program, ada, method, path, body):
    tokens = program.sign_in(ada)
    ok(ada.server.admin.request(method, f"/v1/keys/{grants(ada)[0]['key_id']}{path}", body))
    assert not works(ada, tokens)
    assert error(program.refresh(tokens["refresh_token"])) == "invalid_grant"
    assert grants(ada.as_admin()) == []


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "metadata",
    [
        {"token_endpoint_auth_method": "client_secret_post", "scope": "claudeai"},
        {"grant_types": ["authorization_code"]},
        {"redirect_uris": ["http://127.0.0.1:33418"]},
        {"redirect_uris": ["https://chat.example"]},
    ],
)
def test_programs_that_register_in_other_ways_sign_in_and_stay_so(api, metadata):
    program = Program(api.server, **metadata)
    assert works(api, ok(program.refresh(program.sign_in(api)["refresh_token"])))


@pytest.mark.sqlite_only
def test_the_public_url_is_published_as_a_browser_writes_it(new_server):
    server, url = (
        new_server().start(AGENTMEM_PUBLIC_URL="HTTPS://Mémoire.Example:443/"),
        "https://xn--mmoire-bva.example",
    )
    assert ok(server.http.get("/.well-known/oauth-authorization-server"))["issuer"] == url
    assert f'resource_metadata="{url}/.well' in server.http.post("/mcp").headers["www-authenticate"]
    program = Program(server)
    for resource in (f"{url}/mcp", f"{url.upper()}:443/mcp/?tools=all"):
        assert program.authorize(resource=resource).headers["location"].startswith(f"{url}/admin#/consent?")


@pytest.mark.sqlite_only
def test_a_form_with_too_many_fields_is_bad_input(plain_server):
    refused(plain_server.http.post("/token", data={"a": ["1"] * 2000}), 400, "fields")


def test_a_thief_and_a_program_that_refresh_at_once_both_lose_the_grant(program, ada):
    with ThreadPoolExecutor(2) as pool:
        for _ in range(5):
            old = program.sign_in(ada)["refresh_token"]
            replies = pool.map(program.refresh, [ok(program.refresh(old))["refresh_token"], old])
            assert [each.status_code for each in replies] in ([200, 400], [400, 400])
    assert grants(ada) == []


@pytest.mark.sqlite_only
def test_a_grant_does_not_come_back_with_its_keys_project(program, ada):
    tokens, path = program.sign_in(ada), f"/v1/keys/{grants(ada)[0]['key_id']}"
    for projects, stays in (([ada.project, "other"], True), (["other"], False), ([ada.project], False)):
        ok(ada.server.admin.request("PATCH", path, {"projects": projects}))
        assert works(ada, tokens) == stays
    assert "its key lost the project" in [each["detail"].get("reason") for each in ada.as_admin().audit()]


@pytest.mark.sqlite_only
def test_a_program_undoes_its_session_but_not_all_that_its_persons_key_wrote(program, ada):
    ada.store(content="Ada's own")
    with acting(ada, program.sign_in(ada)).mcp(path="/mcp?tools=all") as mcp:
        mcp.call("store", **item(content="The program's"), session="chat")
        assert "only a `session`" in mcp.error("undo", key=grants(ada)[0]["key_id"], since="2020-01-01")
        mcp.call("undo", session="chat")
    assert contents(ada.recall()) == ["Ada's own"]


@pytest.mark.sqlite_only
def test_a_program_over_its_rate_limit_can_still_be_revoked(new_server):
    server = new_server(AGENTMEM_RATE_LIMIT="10")
    person = server.start(AGENTMEM_PUBLIC_URL=server.url).client()
    tokens, [grant] = Program(server).sign_in(person), grants(person)
    assert any(acting(person, tokens).post("/mcp", rpc("ping")).status_code == 429 for _ in range(200))
    ok(person.request("DELETE", f"/v1/grants/{grant['id']}"))


@pytest.mark.sqlite_only
def test_a_teammate_can_neither_see_nor_revoke_a_grant(program, ada):
    tokens, bob = program.sign_in(ada), ada.server.client(ada.project, role="write")
    assert grants(bob) == []
    refused(bob.request("DELETE", f"/v1/grants/{grants(ada)[0]['id']}"), 404)
    assert works(ada, tokens)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "uris",
    [
        [],
        ["http://chat.example/back"],
        ["javascript:alert(1)"],
        ["https://:secret@chat.example/"],
        [f"{CALLBACK}#x"],
        [CALLBACK] * 11,
    ],
)
def test_unsafe_redirects_cannot_be_registered(plain_server, uris):
    assert error(plain_server.http.post("/register", json={"redirect_uris": uris})).startswith("invalid_")


@pytest.mark.slow
def test_registration_is_bounded_in_rate_and_number_and_spares_programs_in_use(new_server):
    server = new_server()
    person = server.start(AGENTMEM_PUBLIC_URL=server.url, AGENTMEM_OAUTH_DOCUMENTS="false").client()
    assert not ok(server.http.get("/.well-known/oauth-authorization-server"))["client_id_metadata_document_supported"]
    program = Program(server, client_name="x" * 5000)
    tokens = program.sign_in(person)
    assert len(grants(person)[0]["client"]) <= 80
    old = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000) SELECT 'c' || i, '{}', i FROM n"
    )
    server.query(f"INSERT INTO oauth_clients {old}")
    server.query("UPDATE oauth_clients SET created_at = 0 WHERE id = ?", program.id)
    replies = [server.http.post("/register", json={"redirect_uris": [CALLBACK]}) for _ in range(61)]
    assert [each.status_code for each in replies] == [201] * 60 + [429]
    assert server.query("SELECT COUNT(*) FROM oauth_clients") == [(2001,)]
    ok(program.refresh(tokens["refresh_token"]))


class Site:
    """Serves a client's metadata on loopback. Only a stand-in resolver knows its name."""

    def __init__(self):
        self.status, self.requests = "200 OK", 0

    def __call__(self, peer):
        self.requests += bool(peer.recv(2**16))
        body = json.dumps(self.document).encode()
        peer.sendall(f"HTTP/1.1 {self.status}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)

    def client(self, addresses=("127.0.0.1",), **options):
        async def resolve(host):
            return list(addresses)

        return asyncio.run(Documents(resolve, **options).client(self.url))


@pytest.fixture
def site(tmp_path, monkeypatch):
    authority, tls = certificate(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    with listening(site := Site(), tls) as site.port:
        site.url = f"https://{NAME}:{site.port}/client.json"
        site.document = {"client_id": site.url, "client_name": "Chat", "redirect_uris": [CALLBACK]}
        yield site


def anywhere(address):
    return True


def test_a_client_can_be_described_by_a_document(site):
    assert (site.client(is_public=anywhere).name, site.requests) == ("Chat", 1)


def test_a_documents_url_needs_a_real_port(site):
    site.url = f"https://{NAME}:99999/client.json"
    with pytest.raises(ValueError, match="no valid port"):
        site.client()


@pytest.mark.sqlite_only
def test_a_program_stays_signed_in_while_its_document_cannot_be_fetched(program, ada, site):
    tokens, described = program.sign_in(ada), Program(ada.server, f"https://127.0.0.1:{site.port}/client.json")
    assert error(described.refresh(tokens["refresh_token"])) == "invalid_grant"
    ada.server.query("UPDATE grants SET client_id = ? WHERE id = ?", described.id, grants(ada)[0]["id"])
    assert works(ada, ok(described.refresh(tokens["refresh_token"])))


@pytest.mark.parametrize(
    ("status", "change", "reason"),
    [
        ("200 OK", {"client_id": "https://chat.example/client.json"}, "not its own URL"),
        ("200 OK", {"redirect_uris": ["http://chat.example/"]}, "redirect URI"),
        ("200 OK", {"client_name": "x" * 20_000}, "too large"),
        ("302 Found\r\nLocation: /elsewhere", {}, "HTTP 302"),
    ],
)
def test_a_wrong_document_is_refused(site, status, change, reason):
    site.status, site.document = status, site.document | change
    with pytest.raises(ValueError, match=reason):
        site.client(is_public=anywhere)
    assert site.requests == 1


@pytest.mark.parametrize("addresses", [["127.0.0.1"], ["::1"], ["::ffff:127.0.0.1"], ["127.0.0.1", "::1"], []])
def test_a_document_at_a_private_address_is_not_fetched(site, addresses):
    with pytest.raises(ValueError, match="private address"):
        site.client(addresses)
    assert site.requests == 0


def test_one_private_address_among_several_is_enough_to_refuse(site):
    with pytest.raises(ValueError, match="private address"):
        site.client(["127.0.0.1", "::1"], is_public=lambda address: address == "127.0.0.1")
    assert site.requests == 0


@pytest.mark.sqlite_only
def test_the_server_does_not_fetch_a_document_from_its_own_machine(plain_server, site):
    program = Program(plain_server, f"https://127.0.0.1:{site.port}/client.json")
    refused(program.authorize(), 400, "AGENTMEM_OAUTH_DOCUMENTS")
    assert "its host has a private address" in plain_server.log()
