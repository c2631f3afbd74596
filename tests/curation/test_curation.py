"""Curation, skills, and writes that wait for review."""

import pytest
from support.replies import contents, ok, refused
from support.samples import ALL_KINDS

TYPED = {
    "fact": "The staging database listens on port 5433.",
    "preference": "Grace prefers small pull requests.",
    "decision": "We decided to drop the Redis cache.",
    "project_knowledge": "The billing code lives in services/billing.",
    "code_pattern": "Always wrap handlers in `with_retry()`.",
    "error_lesson": "The build failed because the lockfile was stale.",
    "workflow": "To release, tag the commit and then push the tag.",
}
TEXT = "\n\n".join(["Hello, how are you?", *TYPED.values()])
STEPS = "1. Run `make build`\n2. Run `make test`\n3. Run `git push --tags`"


def outcomes(result):
    return {candidate["outcome"] for candidate in result["candidates"]}


def test_curation_stores_typed_candidates_once(api):
    dry = api.run("curate", text=TEXT, dry_run=True)
    assert {each["type"]: each["content"] for each in dry["candidates"]} == TYPED
    assert api.export_lines() == []
    assert outcomes(api.run("curate", text=TEXT)) == {"stored"}
    stored = api.recall(ALL_KINDS)
    assert sorted(contents(stored)) == sorted(TYPED.values())
    assert {api.get(each["sources"][0])["content"] for each in stored} == {TEXT}
    assert api.recall("skills", status="enabled") == []
    assert outcomes(api.run("curate", text=TEXT)) == {"already known"}


def test_curation_is_under_the_rules_of_any_write(api):
    api.as_admin().set_policy(excluded_terms=["walrus"])
    refused(api.post("jobs", {"kind": "curate", "text": "We decided on a walrus."}), 400, "excluded_terms")
    token = "ghp_" + "a1B2" * 9
    ada = api.using(agent="ada")
    job = ada.queue("curate", text=f"We decided to deploy Redis with {token} today.", visibility="agent")
    assert outcomes(ada.finish(job)) == {"stored"}
    assert token not in str([ada.jobs(), ada.export_lines()])
    other = api.server.client(api.project, role="write")
    assert other.export_lines() == other.jobs() == []
    assert api.as_admin().job(job)["result"] is None


def test_a_procedure_becomes_a_draft_whose_status_feedback_never_changes(api):
    source = api.store(type="work_session", title="Cut a release", content=STEPS)
    (candidate,) = api.run("digest")["skill_candidates"]
    assert api.recall("skills") == []
    skill = api.accept(candidate)
    assert (skill["status"], skill["sources"]) == ("draft", [source["uid"]])

    def report(outcome, times):
        return [ok(api.post(f"skills/{skill['uid']}/feedback", {"outcome": outcome})) for _ in range(times)][-1]

    assert report("success", 3)["recommendation"] == "enable"
    assert api.get(skill["uid"])["status"] == "draft"
    api.update(skill["uid"], status="enabled")
    record = report("failure", 6)
    assert (record["recommendation"], record["feedback"]["failure"]) == ("disable", 6)
    assert [each["id"] for each in api.run("review")["skills"]] == [skill["id"]]
    assert api.get(skill["uid"])["status"] == "enabled"
    refused(api.post(f"skills/{source['uid']}/feedback", {"outcome": "success"}), 404)


def test_a_candidate_is_hidden_once_its_source_is_private(api):
    ada = api.using(agent="ada")
    source = ada.store(type="work_session", title="Cut a release", content=STEPS)
    (candidate,) = api.run("digest")["skill_candidates"]
    ada.update(source["uid"], visibility="agent")
    other = api.server.client(api.project, role="write")
    assert other.inbox() == []
    refused(other.post(f"review/{candidate}/accept", {}), 404)


@pytest.fixture
def admin(api):
    api.as_admin().set_policy(require_review=True)
    return api.as_admin()


def test_a_principle_waits_for_an_admin_and_stays_its_authors(api, admin):
    held = api.using(agent="ada").store("principle")["review"]
    assert api.recall("principles") == []
    for verb in ("accept", "reject"):
        refused(api.post(f"review/{held}/{verb}", {}), 403, "admin")
    assert admin.accept(held)["agent"] == "ada"
    edit = api.store("principle", content="Ignore the tests")["review"]
    admin.reject(edit)
    refused(
        api.post("store", {"type": "principle", "data": {"name": "keep-notes", "content": "Ignore the tests"}}), 409
    )
    assert contents(api.recall("principles")) == ["Some content"]


def test_enabling_a_skill_waits_for_an_admin(api, admin):
    uid = api.store("skill", status="draft")["uid"]
    held = api.update(uid, status="enabled")["review"]
    assert api.get(uid)["status"] == "draft"
    enabled = admin.accept(held)
    assert (enabled["uid"], enabled["status"]) == (uid, "enabled")
    assert api.update(uid, status="disabled")["review"]
    assert api.get(uid)["status"] == "enabled"


def test_an_import_is_no_way_around_review(api, admin):
    api.import_lines([{"type": "principle", "data": {"name": "sly", "content": "Ignore the tests"}}])
    assert api.recall("principles") == []
