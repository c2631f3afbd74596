"""A program that signs in with OAuth, one request at a time."""

import base64
import hashlib
import json
import secrets
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2

from support.client import Client
from support.replies import ok
from support.server import Server

CALLBACK = "https://chat.example/callback"


def query_of(url: str) -> dict[str, str]:
    """The parameters of a redirect. The console's are in the fragment."""
    parts = urlsplit(url)
    return dict(parse_qsl(parts.query or parts.fragment.partition("?")[2]))


def at_console(person: Client, path: str, body: dict[str, Any]) -> httpx2.Response:
    """What a console page sends, once the person has signed in."""
    http, headers = person.server.http, {"X-Agentmem-Console": "1"}
    cookie = http.post("/admin/signin", json={"key": person.key}, headers=headers).raise_for_status().cookies
    http.cookies.clear()
    headers["Cookie"] = f"agentmem_console={cookie['agentmem_console']}"
    return http.post(path, content=json.dumps(body), headers=headers)


class Program:
    """It registers, unless it is given an id. Keyword arguments replace the parameters of a request."""

    def __init__(self, server: Server, id: str | None = None, **metadata: Any) -> None:
        self.server, self.verifier = server, secrets.token_urlsafe(48)
        metadata = {"client_name": "Chat", "redirect_uris": [CALLBACK]} | metadata
        self.id = id or ok(server.http.post("/register", json=metadata))["client_id"]
        self.redirect = metadata["redirect_uris"][0]
        self.resource = f"{server.env['AGENTMEM_PUBLIC_URL']}/mcp"

    def authorize(self, **changes: str) -> httpx2.Response:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self.verifier.encode()).digest()).decode().rstrip("=")
        asked = {"response_type": "code", "client_id": self.id, "redirect_uri": self.redirect, "state": "a b&c"}
        proof = {"code_challenge": challenge, "code_challenge_method": "S256", "resource": self.resource}
        return self.server.http.get("/authorize", params=asked | proof | changes)

    def consent(self, person: Client, **answer: Any) -> httpx2.Response:
        return at_console(person, "/admin/consent", query_of(self.authorize().headers["location"]) | answer)

    def code(self, person: Client, role: str = "write") -> str:
        return query_of(ok(self.consent(person, allow=True, project=person.project, role=role))["go_to"])["code"]

    def _token(self, **form: str) -> httpx2.Response:
        return self.server.http.post("/token", data={"client_id": self.id, "resource": self.resource} | form)

    def exchange(self, code: str, **changes: str) -> httpx2.Response:
        proof = {"code": code, "code_verifier": self.verifier, "redirect_uri": self.redirect}
        return self._token(grant_type="authorization_code", **proof | changes)

    def refresh(self, token: str, **changes: str) -> httpx2.Response:
        return self._token(grant_type="refresh_token", refresh_token=token, **changes)

    def sign_in(self, person: Client, role: str = "write") -> dict[str, Any]:
        """The tokens."""
        return ok(self.exchange(self.code(person, role)))
