"""Jobs with an LLM: a scripted endpoint, or a local command."""

import json
import shlex
import sys
from contextlib import closing

import pytest
from support.endpoint import Endpoint, Reply, claims, completion
from support.replies import eventually, ok
from support.samples import fresh_name, item
from support.server import Server

GOOD = claims(("decisions", "The ledger moved to Postgres", ["s1"]))


@pytest.fixture(scope="module")
def shared(tmp_path_factory, engine):
    with closing(Endpoint()) as llm, closing(Server(tmp_path_factory.mktemp("llm"), engine)) as server:
        server.start(
            AGENTMEM_LLM_API_URL=llm.url,
            AGENTMEM_LLM_API_KEY="llm-key",
            AGENTMEM_LLM_MODEL="scripted",
            AGENTMEM_LLM_HEADERS='{"X-Team": "core"}',
            AGENTMEM_LLM_CONTEXT_TOKENS="2000",
        )
        yield server, llm


@pytest.fixture
def llm(shared):
    shared[1].calls.clear()
    yield shared[1]
    shared[1].recover()


@pytest.fixture
def api(shared, llm):
    """A project with one decision in it. It leaves no job behind to call the endpoint later."""
    client = shared[0].admin.using(project=fresh_name(), agent="ada", session="s")
    client.store(id="ledger", title="Ledger", content="We keep the ledger in Postgres.")
    yield client
    for job in client.jobs(status="queued"):
        client.post(f"jobs/{job['id']}/cancel")


def failure(api, job):
    return eventually(lambda: api.job(job)["error"], "a failed attempt")


@pytest.mark.parametrize("text", [GOOD, f"```json\n{GOOD}\n```", f"<think>a {{walrus}}</think>\n{GOOD}"])
@pytest.mark.sqlite_only
def test_a_reply_is_parsed_and_its_reasoning_dropped(api, llm, text):
    llm.script = lambda call: completion(text)
    result = api.run("digest")
    assert (result["method"], result["model"]) == ("llm", "scripted")
    assert "moved to Postgres" in result["content"]
    assert "walrus" not in str([api.export_lines(), api.jobs()])
    (call,) = llm.calls
    assert (call.authorization, call.headers["X-Team"]) == ("Bearer llm-key", "core")
    assert ["Postgres" in message["content"] for message in call.body["messages"]] == [False, True]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (completion(None), "empty"),
        (completion(GOOD, "length"), "cut off"),
        (completion("Here is your summary."), "not JSON"),
        (completion('{"claims": "none"}'), "form"),
        (completion(claims(("facts", "Invented", ["s9"]))), "real source"),
        (Reply(body={"choices": []}), "no message"),
    ],
)
@pytest.mark.sqlite_only
def test_a_bad_reply_is_a_visible_failure_and_stores_nothing(api, llm, reply, reason):
    llm.script = lambda call: reply
    assert reason in failure(api, api.queue("digest"))
    assert api.recall("summaries") == []


def test_a_claim_without_a_real_source_is_dropped(api, llm):
    said = claims(("facts", "Postgres it is", ["s1"]), ("facts", "A walrus", ["s9"]), ("facts", "Walrus two", []))
    llm.script = lambda call: completion(said)
    summary = api.get(api.run("digest")["uid"])
    assert "walrus" not in summary["content"].lower()
    assert summary["sources"] == [api.get("ledger")["uid"]]


def test_private_memories_reach_no_prompt_and_no_shared_summary(api, llm):
    for n, visibility in enumerate(("agent", "session", "agent", "agent")):
        api.store("lesson", content=f"The walrus sleeps in vault {n}", visibility=visibility)
    assert api.run("summarize", session="s")["method"] == api.run("digest")["method"] == "llm"
    assert api.run("summarize", period=api.get("ledger")["timestamp"][:7])["method"] == "llm"
    assert api.run("profile")["method"] == "llm"
    api.run("consolidate")
    assert llm.about("walrus") == []
    assert "walrus" not in str([api.recall("summaries"), api.jobs()])


@pytest.mark.parametrize("how", ["cancel", "hide"])
def test_a_job_overtaken_while_the_model_thinks_stores_nothing(api, llm, how):
    llm.hold()
    job = api.queue("digest")
    eventually(lambda: llm.calls, "the call")
    if how == "cancel":
        ok(api.post(f"jobs/{job}/cancel"))
    else:
        api.update("ledger", visibility="agent")
    llm.recover()
    failure(api, job)
    api.run("curate", text="This runs after it in the same lane.", dry_run=True)
    assert api.recall("summaries") == []


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_retry_after_is_obeyed(api, llm):
    llm.script = lambda call: Reply(429, headers={"Retry-After": "2"}) if len(llm.calls) == 1 else None
    assert api.run("digest")["method"] == "llm"
    first, second = llm.calls
    assert second.at - first.at >= 2


@pytest.mark.slow
def test_a_job_that_always_fails_is_parked_until_it_is_retried(api, llm):
    llm.script = lambda call: Reply(500)
    job = api.queue("digest")
    failure(api, job)
    assert api.run("review")["conflicts"] == []
    eventually(lambda: api.server.skip_waits() or api.job(job)["status"] == "failed", "the cap")
    api.server.restart()
    api.run("review")
    assert (api.job(job)["attempts"], len(llm.calls)) == (5, 5)
    assert "500" in api.job(job)["error"]
    llm.recover()
    ok(api.post(f"jobs/{job}/retry"))
    assert api.finish(job)["method"] == "llm"


def test_a_job_survives_sigkill_and_takes_effect_once(api, llm):
    llm.hold()
    job = api.queue("digest")
    eventually(lambda: llm.calls, "the call")
    api.server.kill()
    llm.recover()
    api.server.skip_waits("running")
    api.server.start()
    assert len(api.get(api.finish(job)["uid"], history=True)["versions"]) == 1
    assert api.job(job)["attempts"] == 2


@pytest.mark.parametrize("policy", ["policy", "/v1/policy"])
def test_a_spent_budget_falls_back_to_extraction(api, llm, policy):
    ok(api.request("PATCH", policy, {"llm_daily_tokens": 10}))
    try:
        result = api.run("digest")
    finally:
        ok(api.request("PATCH", policy, {"llm_daily_tokens": 1_000_000}))
    assert (result["method"], llm.calls) == ("extractive", [])
    assert "budget" in result["note"]
    assert "Postgres" in result["content"]


def test_failed_calls_count_against_the_budget(api, llm):
    api.set_policy(llm_daily_tokens=5000)
    llm.script = lambda call: completion("Prose", tokens=5000)
    assert api.run("digest")["method"] == "extractive"
    assert len(llm.calls) == 1


@pytest.mark.sqlite_only
def test_input_beyond_the_context_is_split(api, llm):
    api.batch([item(content=f"marker{n}x " + "filler words " * 50) for n in range(20)])
    assert api.run("digest")["method"] == "llm"
    assert [len(llm.about(f"marker{n}x")) for n in range(20)] == [1] * 20
    assert all(len(json.dumps(call.body["messages"])) / 4 + call.body["max_tokens"] < 2000 for call in llm.calls)


@pytest.mark.sqlite_only
def test_the_connection_test_reports_both_ways(api, llm):
    assert ok(api.post("/v1/llm/test")) == {"ok": True, "model": "scripted", "error": None}
    llm.script = lambda call: Reply(401, b"bad key llm-key")
    error = ok(api.post("/v1/llm/test"))["error"]
    assert "401" in error
    assert "llm-key" not in error + api.server.log()


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_an_endpoint_that_is_down_at_start_is_waited_for(new_server):
    down = Endpoint()
    down.close()
    api = new_server(AGENTMEM_LLM_API_URL=down.url, AGENTMEM_LLM_DISABLE_JSON_MODE="true").start().admin
    api.store()
    job = api.queue("digest")
    assert "no answer" in failure(api, job)
    with closing(Endpoint(down.port)) as llm:
        assert api.finish(job)["method"] == "llm"
        assert "response_format" not in llm.calls[0].body
    assert api.job(job)["attempts"] == 1


@pytest.mark.sqlite_only
def test_a_local_command_runs_in_an_empty_folder_without_our_secrets(new_server, tmp_path):
    seen = tmp_path / "seen.json"
    program = (
        "import json, os, pathlib, sys; "
        "pathlib.Path(sys.argv[1]).write_text(json.dumps([os.listdir(), dict(os.environ), sys.stdin.read()])); "
        "print(sys.argv[2])"
    )
    command = shlex.join([sys.executable, "-c", program, str(seen), GOOD])
    api = new_server(AGENTMEM_LLM_COMMAND=command, OTHER_TOKEN="secret").start().admin
    api.store(content="We keep a walrus.")
    assert "moved to Postgres" in api.run("digest")["content"]
    files, names, prompt = json.loads(seen.read_text())
    assert files == []
    assert {name: names[name] for name in names if name.startswith(("AGENTMEM_", "OTHER_"))} == {
        "AGENTMEM_HOOKS": "off"
    }
    assert "walrus" in prompt
