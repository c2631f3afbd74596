"""Real servers behind the committed Caddyfiles. tests/check-deploy runs this in network and mount namespaces.

There, a private /etc/hosts gives each compose service an address on loopback, as Docker's DNS would.
"""

import json
import os
import shutil
import signal
import ssl
import subprocess
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import httpx2
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families
from support.client import Client
from support.files import CHECKOUT
from support.mcp_client import MCP_MODES, Mcp
from support.network import HTTP_OPTIONS
from support.postgres import Postgres
from support.replies import eventually, ids, ok, refused
from support.samples import fresh_name, item
from support.server import Server

from sidecar.memory.record import new_uid

DOMAIN = "memory.internal"
URL = f"https://{DOMAIN}"


@dataclass
class Site:
    servers: list[Server]
    http: httpx2.Client
    admin: Client

    def client(self):
        """A caller on a fresh project. Its own methods go straight to the first server."""
        return self.admin.using(project=fresh_name())

    def count(self, server, **labels):
        """How many requests with these labels a server has finished."""
        text = self.admin.using(server=server).request("GET", "/metrics").text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        requests = [sample for sample in samples if sample.name == "agentmem_http_requests_total"]
        return sum(sample.value for sample in requests if labels.items() <= sample.labels.items())


def mcp_for(client, mode="auto"):
    return Mcp(f"{URL}/mcp", client.headers | {"X-Project": client.project}, mode)


@contextmanager
def running(example, folder):
    assert os.environ.get("IN_NAMESPACES"), "this replaces /etc/hosts and takes port 443: run tests/check-deploy"
    services = yaml.safe_load((CHECKOUT / "deploy" / example / "compose.yaml").read_text())["services"]
    addresses = {name: f"127.0.0.{n}" for n, name in enumerate(services, 2) if "build" in services[name]}
    hosts = folder / "hosts"
    hosts.write_text("".join(f"{at} {name}\n" for name, at in (addresses | {DOMAIN: "127.0.0.1"}).items()))

    with ExitStack() as stack:
        subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)
        stack.callback(subprocess.run, ["umount", "/etc/hosts"], check=True)
        engine = {}
        if "postgres" in services:
            (folder / "url").write_text(stack.enter_context(closing(Postgres())).new_database())
            engine["AGENTMEM_DATABASE_URL_FILE"] = str(folder / "url")
        servers = []
        for name, address in addresses.items():
            server = Server(folder / name, AGENTMEM_HOST=address, AGENTMEM_PORT="8422", **engine)
            server.http.base_url = server.url = f"http://{name}:8422"
            servers.append(stack.enter_context(closing(server)).start())

        caddy = subprocess.Popen(
            [shutil.which("caddy"), "run", "--config", CHECKOUT / "deploy" / example / "Caddyfile"],
            env={"DOMAIN": DOMAIN, "HOME": str(folder)},
            stderr=stack.enter_context((folder / "caddy.log").open("wb")),
        )
        stack.callback(caddy.wait)
        stack.callback(caddy.kill)
        storage = folder / ".local/share/caddy"
        eventually(lambda: any(storage.glob(f"certificates/local/{DOMAIN}/*.json")), "a certificate", 30)
        # Caddy's root is the only one trusted, by the MCP client too.
        trust = ssl.create_default_context(cafile=storage / "pki/authorities/local/root.crt")
        stack.enter_context(pytest.MonkeyPatch.context()).setitem(HTTP_OPTIONS, "verify", trust)
        http = stack.enter_context(httpx2.Client(base_url=URL, **HTTP_OPTIONS))

        def answers():
            try:
                return http.get("/ready").is_success
            except httpx2.ConnectError:
                return False

        eventually(answers, "Caddy", 30)
        yield Site(servers, http, servers[0].admin)


class Proxied:
    """What must hold behind either Caddyfile."""

    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        with running(cls.example, tmp_path_factory.mktemp(cls.example)) as site:
            yield site

    @pytest.mark.parametrize("mode", MCP_MODES)
    def test_mcp_over_tls(self, site, mode):
        with mcp_for(site.client(), mode) as mcp:
            stored = mcp.call("store", **item(content="The walrus lives in Oslo"))
            assert ids(mcp.call("search", query="walrus")) == [stored["id"]]

    def test_plain_http_is_redirected_and_a_key_is_needed(self, site):
        assert site.http.get(f"http://{DOMAIN}/ready").headers["location"] == f"{URL}/ready"
        refused(site.http.get("/v1/projects/demo/stats"), 401)

    def test_imports_and_exports_stream(self, site):
        client, seed, total = site.client(), site.client(), 2000
        seed.store(content="walrus " * 2000)  # 28 MB in all, which is more than the sockets hold
        (line,) = seed.export_lines()

        def lines():
            for n in range(total):
                yield json.dumps(line | {"uid": new_uid(n), "data": line["data"] | {"id": f"e{n}"}}).encode() + b"\n"
                if n == total // 2:
                    eventually(client.recall, "the first lines to be stored while the upload is open", 20)

        project = f"/v1/projects/{client.project}"
        headers = client.headers | {"Content-Type": "application/x-ndjson"}
        assert ok(site.http.post(f"{project}/import", content=lines(), headers=headers))["added"] == total

        def finished():
            return sum(site.count(server, route="/v1/projects/{project}/export") for server in site.servers)

        before = finished()
        with site.http.stream("GET", f"{project}/export", headers=client.headers) as reply:
            exported = reply.iter_lines()
            next(exported)
            assert finished() == before
            assert 1 + sum(1 for _ in exported) == total
        eventually(lambda: finished() == before + 1, "the export to be counted", 10)

    def test_the_console_signs_in_in_chromium(self, site):
        client = site.client()
        client.store(title="Walrus sighting")
        options = {"executable_path": shutil.which("chromium"), "args": ["--disable-background-networking"]}
        with sync_playwright() as playwright, closing(playwright.chromium.launch(**options)) as browser:
            # Chromium does not know Caddy's root. The other tests verify the certificate.
            page = browser.new_page(ignore_https_errors=True)
            page.goto(f"{URL}/admin")
            page.get_by_label("API key").fill(client.key)
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_role("navigation")).to_be_visible()
            page.goto(f"{URL}/admin#/memories?project={client.project}")
            expect(page.get_by_text("Walrus sighting")).to_be_visible()
            (cookie,) = page.context.cookies()
            assert cookie["secure"]

    def test_the_console_admits_its_own_origin_only(self, site):
        def sign_in(**headers):
            headers["X-Agentmem-Console"] = "1"
            return site.http.post("/admin/signin", json={"key": site.admin.key}, headers=headers)

        ok(sign_in(Origin=URL))  # without Sec-Fetch-Site, this rests on the Host that Caddy passes on
        refused(sign_in(Origin="https://other.internal"), 403)
        refused(sign_in(Origin=URL, **{"Sec-Fetch-Site": "cross-site"}), 403)


class TestTls(Proxied):
    example = "tls"


class TestReplicas(Proxied):
    example = "replicas"

    def test_metrics_are_not_balanced(self, site):
        assert site.http.get("/metrics", headers=site.admin.headers).status_code == 404

    @pytest.mark.parametrize(("which", "how"), [(0, signal.SIGTERM), (1, signal.SIGKILL)], ids=["stopped", "killed"])
    def test_calls_go_on_without_one_replica_which_then_rejoins(self, site, which, how):
        server, client, stored = site.servers[which], site.client(), []
        with mcp_for(client) as mcp:

            def work():
                stored.append(mcp.call("store", **item(content=f"walrus{len(stored)}"))["id"])
                assert ids(mcp.call("search", query=f"walrus{len(stored) - 1}"))[0] == stored[-1]

            def both_serve():
                before = [site.count(each, route="/mcp") for each in site.servers]
                work()
                return all(site.count(each, route="/mcp") > n for each, n in zip(site.servers, before, strict=True))

            eventually(both_serve, "both replicas to get calls", 20)
            server.stop(how)
            for _ in range(10):
                work()
            server.start()
            eventually(both_serve, "the replica to rejoin", 20)
            assert client.stats()["counts"]["events"] == len(stored)
