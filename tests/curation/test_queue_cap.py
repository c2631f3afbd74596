"""The cap on waiting jobs."""

from support.people import UPLOADS, Person
from support.replies import contents, eventually, ok


def test_sessions_that_end_on_a_full_queue_keep_its_cap_and_lose_nothing(new_server):
    server = new_server(AGENTMEM_WORKER="false").start()
    api = server.admin
    for n in range(200):
        api.queue("profile", agent=f"a{n}")
    for n in range(3):
        session = api.using(session=f"script-{n}")
        session.store(title="Ledger storage", content=f"We keep ledger {n} in Postgres.")
        assert ok(session.post(f"sessions/script-{n}/end")) == {"id": "", "status": "deferred"}
    ada = Person(api, "Ada")
    ada.start()
    for kind, text in zip(("prompt", "reply", "prompt", "end"), (*UPLOADS, ""), strict=True):
        ada.fire(kind, text=text)
    assert [job["kind"] for job in api.jobs(limit=1000)] == ["profile"] * 200

    server.restart(AGENTMEM_WORKER="true")
    eventually(lambda: len(api.recall("summaries", type="session")) == 4, "every session's summary")
    assert "8 MB" in contents(ada.notes())[0]
