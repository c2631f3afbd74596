"""Makes httpx follow the rule in `network`. A client that is given a transport ignores the proxy variables itself."""

import ssl
import urllib.request
from typing import Any

import httpx2

from sidecar.client import network

_Route = tuple[network.Proxy | None, str]


def _read_system_settings() -> None:
    """macOS and Windows have proxy settings of their own, which count if no proxy variable is set."""
    network.use_system_proxies({} if urllib.request.getproxies_environment() else urllib.request.getproxies())


def _route(request: httpx2.Request) -> _Route:
    """Chosen for each request, since a redirect may lead to a host that is reached another way."""
    try:
        return network.proxy_for(str(request.url)), request.url.scheme
    except network.UnusableProxy as error:
        raise httpx2.ProxyError(str(error), request=request) from error


def _options(proxy: network.Proxy | None, scheme: str) -> dict[str, Any]:
    # Loading the authorities is slow, so plain HTTP gets a context that trusts nobody.
    options: dict[str, Any] = {
        "verify": network.tls_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    }
    if proxy:
        headers = {"Proxy-Authorization": proxy.authorization} if proxy.authorization else {}
        context = network.tls_context() if proxy.scheme == "https" else None
        options["proxy"] = httpx2.Proxy(proxy.url, headers=headers, ssl_context=context)
    return options


class Transport(httpx2.BaseTransport):
    def __init__(self) -> None:
        _read_system_settings()
        self._pools: dict[_Route, httpx2.HTTPTransport] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        if (route := _route(request)) not in self._pools:
            self._pools[route] = httpx2.HTTPTransport(**_options(*route))
        return self._pools[route].handle_request(request)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()


class AsyncTransport(httpx2.AsyncBaseTransport):
    def __init__(self) -> None:
        _read_system_settings()
        self._pools: dict[_Route, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if (route := _route(request)) not in self._pools:
            self._pools[route] = httpx2.AsyncHTTPTransport(**_options(*route))
        return await self._pools[route].handle_async_request(request)

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()
