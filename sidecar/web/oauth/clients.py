"""Who a client is: one that registered, or one whose id is the URL of a document that describes it."""

import asyncio
import ipaddress
import socket
import time
from collections.abc import Awaitable, Callable

import httpx2
from mcp.shared.auth import InvalidRedirectUriError, OAuthClientInformationFull
from pydantic import AnyUrl

from sidecar.client.transport import AsyncTransport
from sidecar.memory.caller import Role
from sidecar.text.values import one_line

SCOPES: tuple[Role, ...] = ("read", "write")
MOST_BYTES = 16_384

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_MOST_REDIRECTS, _URI_CHARS, _NAME_CHARS = 10, 500, 80
_FETCH_SECONDS, _KEPT_SECONDS, _MOST_KEPT, _MOST_FETCHING = 5, 300, 100, 8
# These IPv6 ranges lead to an IPv4 address, which may be a private one.
_TRANSLATED = [ipaddress.ip_network(each) for each in ("64:ff9b::/96", "2002::/16", "::ffff:0:0/96", "::/96")]


def scopes_up_to(widest: str) -> tuple[Role, ...]:
    return SCOPES[: SCOPES.index(widest) + 1]


class Client(OAuthClientInformationFull):
    @property
    def name(self) -> str:
        return one_line("".join(filter(str.isprintable, self.client_name or "")), _NAME_CHARS) or "An unnamed program"

    def check(self) -> None:
        """Raises ValueError unless every address that it may be sent back to is HTTPS, or on the person's machine."""
        if not 0 < len(self.redirect_uris or ()) <= _MOST_REDIRECTS:
            raise ValueError(f"it must list 1 to {_MOST_REDIRECTS} redirect_uris")
        for uri in self.redirect_uris or ():
            is_safe = uri.scheme == "https" or (uri.scheme == "http" and uri.host in _LOOPBACK)
            if not is_safe or uri.fragment is not None or uri.username or uri.password or len(str(uri)) > _URI_CHARS:
                raise ValueError(
                    "a redirect URI must be a short https:// or loopback address, with no fragment or user"
                )

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        if redirect_uri is None:
            return super().validate_redirect_uri(None)
        if _compared(redirect_uri) not in map(_compared, self.redirect_uris or ()):
            raise InvalidRedirectUriError("redirect_uri is not one that this client registered")
        return redirect_uri

    def validate_scope(self, requested_scope: str | None) -> list[str]:
        """Scopes that mean nothing here, such as `offline_access`, are ignored."""
        known: list[str] = list(SCOPES)
        return [each for each in known if each in (requested_scope or "").split()] or known


def _compared(uri: AnyUrl) -> tuple[object, ...]:
    # A program on the person's machine listens on whichever port is free.
    port = None if uri.scheme == "http" and uri.host in _LOOPBACK else uri.port
    # The SDK keeps an empty path when a client registers, but makes it "/" in a request.
    return uri.scheme, uri.username, uri.password, uri.host, port, uri.path or "/", uri.query, uri.fragment


async def _resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


def _is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    return parsed.is_global and not parsed.is_multicast and not any(parsed in each for each in _TRANSLATED)


class Documents:
    """Fetches clients' metadata documents. Anyone can name the URL, so it must not lead into the server's network."""

    def __init__(
        self, resolve: Callable[[str], Awaitable[list[str]]] = _resolve, is_public: Callable[[str], bool] = _is_public
    ) -> None:
        self._resolve, self._is_public = resolve, is_public
        self._kept: dict[str, tuple[float, Client]] = {}
        self._fetching = asyncio.Semaphore(_MOST_FETCHING)

    async def client(self, url: str) -> Client:
        """Raises ValueError, with the reason."""
        until, client = self._kept.pop(url, (0, None))
        if not client or until < time.monotonic():
            try:
                async with asyncio.timeout(_FETCH_SECONDS), self._fetching:
                    document = await self._fetch(httpx2.URL(url))
            except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
                raise ValueError(f"it cannot be fetched ({type(error).__name__})") from None
            until, client = time.monotonic() + _KEPT_SECONDS, Client.model_validate_json(document)
            if client.client_id != url:
                raise ValueError("its client_id is not its own URL")
            client.check()
        self._kept[url] = until, client
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return client

    async def _fetch(self, url: httpx2.URL) -> bytes:
        if url.scheme != "https" or url.path == "/" or url.userinfo or url.fragment or len(str(url)) > _URI_CHARS:
            raise ValueError("its URL must be https://, with a path, and no user or fragment")
        if not 0 <= (url.port or 0) < 2**16:
            raise ValueError("its URL has no valid port")
        host = url.raw_host.decode()
        if not (addresses := await self._resolve(host)) or not all(map(self._is_public, addresses)):
            raise ValueError("its host has a private address")
        # Connect to the address that was checked, since a second look-up could give another. No redirect is followed.
        headers = {"Host": url.netloc.decode(), "Accept": "application/json", "Accept-Encoding": "identity"}
        async with (
            httpx2.AsyncClient(transport=AsyncTransport()) as http,
            http.stream(
                "GET", url.copy_with(host=addresses[0]), headers=headers, extensions={"sni_hostname": host}
            ) as reply,
        ):
            if reply.status_code != 200:
                raise ValueError(f"its server answered HTTP {reply.status_code}")
            body = b""
            async for chunk in reply.aiter_raw():
                if len(body := body + chunk) > MOST_BYTES:
                    raise ValueError("it is too large")
            return body
