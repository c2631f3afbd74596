"""Proxies and private authorities, for every client."""

import asyncio
import json
import os
import socket
import time
import urllib.request
from contextlib import ExitStack, closing

import pytest
from support import launcher
from support.endpoint import Endpoint
from support.proxies import NAME, Proxy, certificate, listening, relay
from support.workstation import Workstation, prompt

from sidecar.client import network, wire
from sidecar.client.failures import Failure
from sidecar.client.resolver import find_server
from sidecar.models.embedder import ModelError, Unreachable
from sidecar.models.http import client_for, post

pytestmark = pytest.mark.sqlite_only

SAID = "Refunds are settled in euros."


@pytest.fixture
def desk(api, tmp_path, monkeypatch):
    made = Workstation(api, tmp_path)
    monkeypatch.setenv("HOME", str(made.home))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return made


@pytest.fixture
def stack():
    with ExitStack() as made:
        yield made


def port_of(desk):
    return int(desk.api.server.url.rpartition(":")[2])


def search(desk, **env):
    code, out, error = launcher.run("search", "-q", "refunds", env=desk.env | env, cwd=desk.repo)
    return code, (out + error).decode()


@pytest.mark.parametrize(
    ("url", "exempt", "is_direct"),
    [
        *((f"http://{host}:1/v1", "", True) for host in ("LocalHost.", "127.8.0.1", "[::1]", "[0::1]", "0.0.0.0")),
        ("http://127.0.0.1.test", "", False),
        ("https://a.corp.test", "x, .corp.test", True),
        ("https://corp.test", "*.CORP.test:443", True),
        ("https://corp.test", "corp.test:80", False),
        ("https://notcorp.test", "corp.test", False),
        ("http://192.0.2.7", "192.0.2.0/24", True),
        ("http://192.0.2.7", "2.7", False),
        ("http://[2001:db8::1]", "2001:db8::1", True),
        ("http://corp.test", "*", True),
    ],
)
def test_what_is_called_directly(url, exempt, is_direct):
    assert (network.proxy_for(url, {"all_proxy": "proxy.test:3128", "NO_PROXY": exempt}) is None) == is_direct


@pytest.mark.parametrize(("scheme", "proxy_scheme"), [("http", ""), ("https", "http://"), ("https", "https://")])
def test_a_remote_server_is_reached_through_the_proxy(desk, stack, tmp_path, scheme, proxy_scheme):
    authority, tls = certificate(tmp_path)
    front = stack.enter_context(listening(lambda client: relay(client, port_of(desk)), tls))
    proxy = Proxy(front if scheme == "https" else port_of(desk))
    port = stack.enter_context(listening(proxy, tls if proxy_scheme == "https://" else None))
    desk.configure(url=f"{scheme}://{NAME}")
    env = {f"{scheme}_proxy": f"{proxy_scheme}ada:p%40ss@127.0.0.1:{port}"}
    if scheme == "https":
        code, said = search(desk, **env)
        assert code and "SSL_CERT_FILE" in said and f"127.0.0.1:{port}" in said and "p%40ss" not in said
    env |= {"NODE_EXTRA_CA_CERTS": authority, "CURL_CA_BUNDLE": "/missing"}
    desk.hook("claude-code", prompt(SAID), **env)
    assert desk.captured("claude-code") == [SAID], (desk.home / ".agentmem/status/claude-code.json").read_text()
    assert search(desk, **env)[0] == 0
    ping = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).encode()
    assert json.loads(desk.run("mcp", stdin=ping, **env))["result"]["tools"]
    assert all("Basic YWRhOnBAc3M=" in head for head in proxy.heads)


def test_loopback_is_direct_and_errors_name_the_setting(desk, stack):
    proxy = Proxy(0, 502)
    address = f"127.0.0.1:{stack.enter_context(listening(proxy))}"
    settings = {"HTTP_PROXY": f"http://ada:hunter2@{address}", "ALL_PROXY": f"socks5://ada:hunter2@{address}"}
    assert [search(desk, **{name: value})[0] for name, value in settings.items()] == [0, 0]
    code, _, error = launcher.run("install", "--host", "codex", env=desk.env | settings, cwd=desk.repo)
    assert code == 0, error
    assert not proxy.heads
    desk.configure(url=f"http://{NAME}")
    for name, value in settings.items():
        code, said = search(desk, **{name: value})
        assert code and name in said and "hunter2" not in said and len(said.splitlines()) == 1


@pytest.mark.parametrize("fault", [502, 407, "silent", "socks5://127.0.0.1:1", "127.0.0.1:1", "http://:::"])
def test_hooks_go_directly_when_the_proxy_fails(desk, stack, monkeypatch, fault):
    known, resolve = {NAME: "127.0.0.1", "127.0.0.1": "127.0.0.1"}, socket.getaddrinfo

    def stand_in(host, *rest):
        if host not in known:
            raise socket.gaierror("unknown name")
        return resolve(known[host], *rest)

    monkeypatch.setattr(socket, "getaddrinfo", stand_in)
    address = fault if ":" in str(fault) else f"127.0.0.1:{stack.enter_context(listening(Proxy(0, fault)))}"
    monkeypatch.setenv("HTTP_PROXY", address)
    target = find_server(f"http://{NAME}:{port_of(desk)}", desk.api.key)
    assert wire.covered(target, time.monotonic() + 1.3)
    del known[NAME]
    with pytest.raises(Failure, match=r"HTTP_PROXY.*directly: unknown name"):
        wire.covered(target, time.monotonic() + 0.5)


def ask_model(url):
    async def ask():
        async with client_for(url, None, {}, 5) as client:
            return await post(client, "embeddings", {"model": "any", "input": [SAID]})

    return asyncio.run(ask())


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_model_behind_a_refusing_proxy_is_unreachable(desk, stack, monkeypatch, scheme):
    monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://127.0.0.1:{stack.enter_context(listening(Proxy(0, 403)))}")
    with pytest.raises(Unreachable, match="HTTPS_PROXY"):
        ask_model(f"https://{NAME}/v1")


@pytest.mark.parametrize("source", ["HTTP_PROXY", "the system's http proxy setting"])
def test_only_a_remote_model_is_called_through_the_proxy(desk, stack, monkeypatch, source):
    model = stack.enter_context(closing(Endpoint()))
    proxy = Proxy(model.port)
    address = f"127.0.0.1:{stack.enter_context(listening(proxy))}"
    monkeypatch.setattr(network, "_system", {})  # restored afterwards
    if source == "HTTP_PROXY":
        monkeypatch.setenv(source, f"http://ada:hunter2@{address}")
    else:
        monkeypatch.setattr(urllib.request, "getproxies", lambda: {"http": f"http://{address}"})
    assert ask_model(model.url)["data"] and not proxy.heads
    assert ask_model(f"http://{NAME}/v1")["data"] and len(proxy.heads) == 1
    proxy.fault = 502
    with pytest.raises(ModelError, match=f"HTTP 502 through the proxy http://{address} in {source}$"):
        ask_model(f"http://{NAME}/v1")
