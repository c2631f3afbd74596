"""Providers differ in what they take and how they answer, and any of them may be away."""

import asyncio
import json
from contextlib import chdir, closing

import pytest
from support import providers
from support.endpoint import Endpoint, Reply, claims, completion
from support.replies import eventually, ok
from support.samples import fresh_name, item
from support.server import Server

from sidecar.models.chat import Command, json_in
from sidecar.models.dialect import Dialect
from sidecar.settings import split_command

GOOD = claims(("decisions", "The ledger moved to Postgres", ["s1"]))
LESSONS = [
    "Run the database migrations before you deploy the service",
    "Always run database migrations before a deploy of the service",
    "Before you deploy the service, run all database migrations first",
]


@pytest.fixture(scope="module")
def server(tmp_path_factory, engine):
    with closing(Server(tmp_path_factory.mktemp("providers"), engine)) as server:
        yield server.start()


@pytest.fixture
def llm(server):
    with closing(Endpoint()) as llm:
        ok(server.admin.request("PUT", "/v1/llm", {"url": llm.url, "model": "scripted", "api_key": "llm-key"}))
        yield llm
        server.query("DELETE FROM jobs")


def project(server):
    api = server.admin.using(project=fresh_name())
    api.store(id="ledger", title="Ledger", content="We keep the ledger in Postgres.")
    return api


@pytest.fixture
def api(server, llm):
    return project(server)


def failure(api, job):
    return eventually(lambda: api.job(job)["error"], "a failed attempt")


@pytest.mark.parametrize(
    ("provider", "sent_format"),
    [
        (providers.openai_reasoning, "json_schema"),
        (providers.anthropic, "json_schema"),
        (providers.gemini, "json_object"),
        (providers.ollama, "json_schema"),
        (providers.llama_cpp, "json_object"),
        (providers.unexplained, None),
        (providers.gemma, "json_schema"),
        (providers.openrouter, "json_schema"),
        (providers.silent_gateway, None),
        (providers.thinking_blocks, "json_schema"),
    ],
)
@pytest.mark.sqlite_only
def test_what_a_provider_takes_is_learned_once(api, llm, provider, sent_format):
    llm.script = provider
    assert ok(api.post("/v1/llm/test"))["error"] is None
    llm.calls.clear()
    result = api.run("digest")
    assert result["method"] == "llm"
    assert "walrus" not in result["content"]
    (call,) = llm.calls
    assert call.body.get("response_format", {}).get("type") == sent_format
    assert api.stats()["llm"]["tokens_today"] == 100


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "thinking", "text": claims(("facts", "A walrus", ["s1"]))}, {"type": "text", "text": GOOD}],
        f"Here they are [1]:\n```json\n{json.dumps(json.loads(GOOD)['claims'])}\n```",
        f"The sources mention /users/{{id}}.\n{GOOD}",
        f"[THINK]{claims(('facts', 'A walrus', ['s1']))}[/THINK]{GOOD}",
        f"```json\n{claims(('decisions', 'The ledger moved to Postgres, and </think> is stripped', ['s1']))}\n```",
        GOOD.replace('["s1"]', '"s1"'),
    ],
    ids=["blocks", "bare list", "braces in prose", "Mistral's thinking", "a tag in a claim", "a lone source"],
)
@pytest.mark.sqlite_only
def test_other_shapes_of_reply_are_read(api, llm, content):
    llm.script = lambda call: completion(content)
    digest = api.run("digest")["content"]
    assert "moved to Postgres" in digest
    assert "walrus" not in digest


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (400, "Please pass a valid API key", "check its key"),
        (400, "Your credit balance is too low", "no credit"),
        (400, "the request exceeds the available context size", "too long"),
        (503, "Loading model", "still loading"),
        (429, "This would exceed your rate limit. Reduce the prompt or max_tokens", "rate limit"),
        (429, "insufficient_quota", "no credit"),
        (402, "This request requires more credits, or fewer max_tokens", "no credit"),
        (308, "Permanent Redirect", "check its URL"),
    ],
)
@pytest.mark.sqlite_only
def test_a_refusal_is_explained_in_our_words_and_costs_nothing(api, llm, status, message, cause):
    llm.script = lambda call: Reply(status, {"error": {"message": f"{message}: llm-key, ledger"}})
    error = failure(api, api.queue("digest"))
    assert cause in error
    assert "llm-key" not in error
    assert "ledger" not in error
    eventually(lambda: api.stats()["llm"]["tokens_today"] == 0, "the refund")
    assert all(call.body == llm.calls[0].body for call in llm.calls)


@pytest.mark.sqlite_only
def test_a_rate_limit_uses_up_no_attempts(api, llm):
    """Limits are mostly by the minute, which is longer than all of a job's attempts take."""
    llm.script = lambda call: Reply(429, {"error": {"message": "Resource has been exhausted"}})
    job = api.queue("digest")
    eventually(lambda: len(llm.calls) >= 2, "a second call")
    llm.script = lambda call: None
    assert api.finish(job)["method"] == "llm"
    assert api.job(job)["attempts"] == 1


@pytest.mark.sqlite_only
def test_a_refusal_under_status_200_is_still_one(api, llm):
    llm.script = lambda call: Reply(200, {"error": {"code": 429, "message": "Slow down"}})
    assert "rate limit" in failure(api, api.queue("digest"))
    eventually(lambda: api.stats()["llm"]["tokens_today"] == 0, "the refund")


@pytest.mark.parametrize("tokens", [-5, 10**30])
@pytest.mark.sqlite_only
def test_an_absurd_count_of_tokens_is_replaced_by_our_estimate(api, llm, tokens):
    llm.script = lambda call: completion(GOOD, tokens=tokens)
    assert api.run("digest")["method"] == "llm"
    assert 100 < api.stats()["llm"]["tokens_today"] < 1000


def test_hung_calls_delay_only_the_jobs_that_need_them(server, api, llm):
    llm.hold()
    digests = [(each, each.queue("digest")) for each in (api, project(server))]
    eventually(lambda: len(llm.calls) == 2, "both calls")
    assert project(server).run("retention")
    word = f"zq{fresh_name()}7"
    api.store(id="secret", content=word)
    ok(api.memory("DELETE", "secret", purge=True))
    eventually(lambda: api.stats()["pending"] == 1, "the purge's job")
    assert word.encode() not in server.on_disk()

    api.batch([item("lesson", title="Migrations", content=content) for content in LESSONS])
    api.batch([item(id=id, title="Port", content="The api port is 8080") for id in ("old", "new")])
    job = api.queue("consolidate")
    eventually(lambda: len(api.search("api port 8080")) == 1, "the merge")
    assert api.inbox(kind="principle") == []
    assert api.run("consolidate")["merged"] == 0

    llm.recover()
    assert [each.finish(id)["method"] for each, id in digests] == ["llm", "llm"]
    result = api.finish(job)
    assert (result["method"], result["merged"], result["proposed"]["principles"]) == ("llm", 1, 1)


def test_an_outage_is_free_and_visible_and_a_long_one_is_worked_around(server, api, llm):
    assert api.stats()["llm"]["state"] == "unknown"
    api.run("digest")
    llm.close()
    api.update("ledger", content="We keep the ledger in SQLite.")
    eventually(lambda: api.stats()["llm"]["state"] == "failing", "the failed rebuild")
    eventually(lambda: api.stats()["llm"]["tokens_today"] == 100, "the refund")
    assert api.stats()["pending"] == 1
    assert api.metrics()["agentmem_llm_up",] == 0
    assert api.request("GET", "/ready").status_code == 200
    report = server.cli("doctor", f"--project={api.project}", AGENTMEM_URL=server.url, AGENTMEM_API_KEY=api.key)
    (check,) = (each for each in json.loads(report.out)["checks"] if each["check"] == "llm")
    assert check["status"] == "warning"
    assert "no answer" in check["detail"]

    def rebuilt_an_hour_later():
        [(saved,)] = server.query("SELECT value FROM server_settings WHERE name = 'llm_health'")
        aged = {id: health | {"since": health["since"] - 3_600_000} for id, health in json.loads(saved).items()}
        server.query("UPDATE server_settings SET value = ? WHERE name = 'llm_health'", json.dumps(aged))
        return api.recall("summaries")

    (digest,) = eventually(rebuilt_an_hour_later, "the digest")
    assert "SQLite" in digest["content"]
    assert "failing" in digest["metadata"]["note"]
    with closing(Endpoint(llm.port)):
        assert ok(api.post("/v1/llm/test"))["ok"]
        assert (api.stats()["llm"]["error"], api.metrics()["agentmem_llm_up",]) == (None, 1)
        assert api.run("digest")["method"] == "llm"


@pytest.mark.parametrize(
    ("platform", "line", "words"),
    [
        ("win32", r"C:\tools\llm.exe -m o'neil", [r"C:\tools\llm.exe", "-m", "o'neil"]),
        ("win32", r'"C:\Program Files\llm.exe" --tools "" #1', [r"C:\Program Files\llm.exe", "--tools", "", "#1"]),
        ("linux", r"/my\ tools/llm 'a b' #1", ["/my tools/llm", "a b", "#1"]),
    ],
)
def test_a_command_is_split_as_its_platform_would(platform, line, words):
    assert split_command(line, platform) == words


def test_a_command_may_be_named_by_a_relative_path(tmp_path):
    (script := tmp_path / "llm.sh").write_text("#!/bin/sh\necho '{\"ok\": true}'\n")
    script.chmod(0o755)
    with chdir(tmp_path):
        answer = asyncio.run(Command("./llm.sh").ask("", "", {}, 10, Dialect()))
    assert json_in(answer) == {"ok": True}
