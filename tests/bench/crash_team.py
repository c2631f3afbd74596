"""A part of crash.py: the writes that hooks, sync and undo make, each of which changes several things at once."""

import hashlib
import itertools
import time
from collections import Counter
from collections.abc import Callable

import httpx2
from support.people import UPLOADS
from support.replies import ok
from support.samples import item


def answered(reply: httpx2.Response):
    """A 503 means that the database went away, and the write may or may not have happened, as with no reply."""
    if reply.status_code == 503:
        raise httpx2.ReadError("the database is away")
    return ok(reply)


class Teamwork:
    """Repeats one of the STEPS until the server dies. Each request says how to tell whether it has happened."""

    STEPS = ("talk", "remember", "sync", "correct", "undo")

    def __init__(self, client, step: str) -> None:
        self.step = getattr(self, step)
        self.client = client.using(project=f"{client.project}-team", agent="claude-code")
        self.acknowledged: list[tuple[str, Callable[[], list[bool]]]] = []
        self.cut_off: tuple[str, Callable[[], list[bool]]] | None = None
        self.conversations: list[str] = []

    def send(self, kind, parts, path, body, method="POST", session=None):
        """`parts` gives, for each effect of the request, whether it is there."""
        self.cut_off = kind, parts
        client = self.client.using(session=session)
        url = f"/v1/projects/{client.project}/{path}"
        reply = answered(client.server.http.request(method, url, json=body, headers=client.headers))
        self.acknowledged.append(self.cut_off)
        self.cut_off = None
        return reply

    def run(self) -> None:
        try:
            for number in itertools.count():
                self.step(number)
                time.sleep(0.1)  # or the jobs that these writes queue would take minutes to finish
        except httpx2.TransportError:
            pass

    def read(self, id_):
        reply = self.client.memory("GET", id_, history=True)
        return {} if reply.status_code == 404 else ok(reply)

    def talk(self, number):
        session = f"talk{number}"
        events = [{"kind": ("prompt", "reply")[n % 2], "text": text} for n, text in enumerate(UPLOADS)]

        def parts():
            captured = [each["content"] for each in self.client.recall(session=session, origin="captured")]
            return [text in captured for text in UPLOADS]

        self.send("observe", parts, "observe", {"events": events}, session=session)
        self.conversations.append(session)

    def remember(self, number):
        text, anyhow = f"We decided to keep report {number} for 90 days", ["active", "superseded"]

        def parts():
            found = self.client.recall(["events", "principles"], 1000, origin="deliberate", lifecycle=anyhow)
            return [text in [each["content"] for each in found]]

        self.send("remember", parts, "remember", {"text": text})

    def sync(self, number):
        id_, sha = f"branch{number}", hashlib.sha1(str(number).encode()).hexdigest()
        body = item(id=id_, title=id_, content=f"Trial {number}", branch="trial")
        uid = self.send("store", lambda: [bool(self.read(id_))], "store", body)["uid"]
        report = {
            "name": "shop",
            "default_branch": "main",
            "verdicts": [{"uid": uid, "branch": "trial", "status": "merged"}],
            "commits": [{"sha": sha, "author": "Ada", "seconds": 1_700_000_000, "message": "Merge it", "files": []}],
        }

        def parts():
            return [self.read(id_)["branch_status"] == "merged", bool(self.read(f"commit-{sha[:12]}"))]

        self.send("sync", parts, "repository/report", report)

    def correct(self, number):
        """The digest is being made while its source changes."""
        id_, day, old = (
            f"port{number}",
            f"2019-01-{number % 28 + 1:02}",
            f"Service {number} listens on port old{number}x",
        )
        body = item(id=id_, title=id_, content=old, timestamp=day)
        self.send("store", lambda: [bool(self.read(id_))], "store", body)
        queued = self.send("job", list, "jobs", {"kind": "digest", "date": day})
        self.acknowledged[-1] = "job", lambda: [self.client.job(queued["id"])["status"] != "failed"]

        def parts():
            if self.read(id_)["content"] == old:
                return [False]
            return [True, f"old{number}x" not in str(self.client.recall("summaries", 1000))]

        self.send("correct", parts, f"memories/{id_}", {"content": f"Service {number} was retired"}, "PATCH")

    def undo(self, number):
        session, ids = f"undo{number}", [f"mistake{number}-{n}" for n in range(5)]
        items = [item(id=id_, title=id_, content=f"Wrong about {id_}") for id_ in ids]
        self.send(
            "batch", lambda: [bool(self.read(id_)) for id_ in ids], "store/batch", {"items": items}, session=session
        )
        self.send(
            "undo", lambda: [self.read(id_)["lifecycle"] == "forgotten" for id_ in ids], "undo", {"session": session}
        )

    def check_recovery(self) -> Counter[str]:
        for kind, parts in self.acknowledged:
            assert all(parts()), f"{self.client.project}: an acknowledged {kind} is lost or partial: {parts()}"
        if self.cut_off:
            kind, parts = self.cut_off
            assert len(set(parts())) < 2, f"{self.client.project}: part of an unanswered {kind} is stored"
        return Counter(kind for kind, _ in self.acknowledged)

    def check_learned(self) -> int:
        """Once the jobs have ended, each acknowledged conversation has left exactly one note."""
        for session in self.conversations:
            notes = self.client.recall(session=session, origin="derived", lifecycle=["active", "superseded"])
            assert len(notes) == 1, f"{self.client.project}: {session} left {len(notes)} notes"
        return len(self.conversations)
