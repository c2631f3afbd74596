"""Random changes mixed with jobs. Text that is no longer true must be out of every read path, at once."""

import itertools
import json
import os
import random
from dataclasses import dataclass

import pytest
from support.people import Person
from support.replies import ok
from support.samples import ALL_KINDS, ago, fresh_name

TEXTS = {
    "event": "We decided that the {0} gateway listens on port {1}",
    "fact": "The {0} gateway listens on port {1}",
    "lesson": "To deploy the {0} gateway:\n1. Run `make {1}`\n2. Run `git tag`\n3. Run `git push`",
}
NUMBERS = itertools.count(1000)


@dataclass
class Memory:
    uid: str
    kind: str
    subject: str
    marker: str
    author: Person

    def text(self):
        return TEXTS[self.kind].format(self.subject, self.marker)


class Team:
    def __init__(self, api):
        self.reader, *self.people = (Person(api, name) for name in ("reader", "ada", "bob"))
        for person in self.people:
            person.api = person.api.using(session="main")
        self.server, self.admin = api.server, api.as_admin()
        self.true, self.untrue, self.hidden = [], [], []
        for pick in range(3):
            self.store(pick, pick)
        self.summarise(wait=True)

    def marker(self):
        return f"qz{next(NUMBERS)}x"

    def fields(self, memory):
        return {"content": memory.text()} | ({} if memory.kind == "fact" else {"title": f"Gateway {memory.subject}"})

    def given(self):
        api, query = self.reader.api, "gateway port deploy"
        briefing = self.reader.start()
        return json.dumps(
            [
                briefing,
                self.reader.fire("prompt", text="Which port does the gateway listen on, and how is it deployed?"),
                api.briefing(),
                api.compact_briefing(),
                ok(api.post("context", {"query": query, "budget_tokens": 50_000})),
                api.search(query, limit=100, min_relevance=0),
                api.recall(ALL_KINDS, limit=1000),
                api.export(),
                api.jobs(limit=1000),
                *(api.inbox(status=status) for status in ("open", "accepted", "rejected")),
            ]
        )

    def check(self):
        given = self.given()
        assert [marker for marker in self.untrue if marker in given] == []
        assert [each for each in self.true if each.marker not in given] == []
        history = json.dumps(self.reader.api.export_lines())
        assert [marker for marker in self.hidden if marker in history] == []

    def take(self, pick):
        """Removes a memory from those that are true."""
        memory = self.true.pop(pick % len(self.true))
        self.untrue.append(memory.marker)
        return memory

    def store(self, kind, who, **more):
        memory = Memory("", list(TEXTS)[kind % 3], fresh_name(), self.marker(), self.people[who % 2])
        memory.uid = memory.author.api.store(memory.kind, **self.fields(memory), **more)["uid"]
        self.true.append(memory)

    def summarise(self, wait):
        """Without `wait`, the jobs race with the next change."""
        for person in self.people:
            person.api.queue("summarize", session="main")
        for kind, fields in (("digest", {}), ("summarize", {"period": ago()[:7]}), ("profile", {})):
            self.admin.queue(kind, **fields)
        if wait:
            self.admin.settle()
            for proposal in self.admin.inbox(kind="skill")[:1]:
                name = fresh_name()
                self.admin.accept(proposal["id"], edits={"name": name, "status": "enabled"})
            self.check()

    def change(self, pick, how):
        memory = self.take(pick)
        api = memory.author.api
        if how == "edit":
            memory.marker = self.marker()
            api.update(memory.uid, content=memory.text())
            self.true.append(memory)
        elif how == "supersede":
            self.store(pick, pick, supersedes=[memory.uid])
        elif how == "archive":
            ok(api.post(f"memories/{memory.uid}/archive"))
        elif how == "forget":
            api.forget(memory.uid)
        elif how == "hide":
            api.update(memory.uid, visibility="owner")
            self.hidden.append(memory.marker)
        elif how == "merge":
            again = api.store(memory.kind, **self.fields(memory))
            self.admin.run("consolidate")
            api.forget(again["uid"])
        else:
            job = ok(self.admin.memory("DELETE", memory.uid, purge=True))["job"]
            self.hidden.append(memory.marker)
            self.check()
            self.admin.finish(job)
            assert memory.marker.encode() not in self.server.on_disk()
        self.check()

    def edit_and_undo(self, pick):
        memory, marker = self.true[pick % len(self.true)], self.marker()
        api = memory.author.api.using(session=fresh_name())
        api.update(memory.uid, content=memory.text().replace(memory.marker, marker))
        api.run("digest")
        api.undo(session=api.session)
        self.untrue.append(marker)
        self.check()

    def lose_a_conflict(self):
        api, subject = self.people[0].api, fresh_name()
        sides = [Memory("", "fact", subject, f"port {next(NUMBERS)}", self.people[0]) for _ in range(2)]
        for side in sides:
            side.uid = api.store("fact", content=f"The {subject} gateway listens on {side.marker}")["uid"]
        api.run("digest")
        api.run("consolidate")
        (proposal,) = (each for each in api.inbox(kind="conflict") if set(each["sources"]) == {s.uid for s in sides})
        api.accept(proposal["id"], keep=sides[1].uid)
        self.untrue.append(sides[0].marker)
        self.true.append(sides[1])
        self.check()


@pytest.mark.slow
def test_untrue_text_is_out_of_every_read_path(new_server):
    """For a longer run, set TRUTH_SEED and TRUTH_ROUNDS."""
    team, chance = Team(new_server().start().client()), random.Random(os.environ.get("TRUTH_SEED", "1"))
    steps = ["edit", "supersede", "archive", "forget", "hide", "purge", "merge", "undo", "conflict"]
    steps *= int(os.environ.get("TRUTH_ROUNDS", 1))
    for step in chance.sample(steps, len(steps)):
        pick = chance.randrange(100)
        while len(team.true) < 4:
            team.store(chance.randrange(3), chance.randrange(2))
        team.summarise(wait=chance.random() < 0.4)
        if step == "undo":
            team.edit_and_undo(pick)
        elif step == "conflict":
            team.lose_a_conflict()
        else:
            team.change(pick, step)
    team.admin.settle()
    team.check()
    assert {each["type"] for each in team.reader.api.recall("summaries")} >= {"day", "month", "profile"}
    assert team.admin.jobs(status="failed") == []
