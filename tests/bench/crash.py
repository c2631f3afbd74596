"""Kills a busy server with SIGKILL, again and again, and checks what it had promised.

    .venv/bin/python tests/bench/crash.py [--rounds 50] [--postgres]

After each restart every acknowledged write is there and found by search, an unanswered one is there whole or not at
all, a retry with an Idempotency-Key happens once, and the database is sound. At the end every acknowledged job has
taken effect once. crash_team.py adds the writes of hooks, sync and undo. With --postgres, every fourth round also
crashes the database, and restarts it before the kill. The seed fixes the requests and the delays before the kills, not
how they interleave.

It kills the process, not the machine, so it says nothing about a loss of power. The exit status is 1 when a promise
is broken, or when no kill interrupted anything.
"""

import argparse
import itertools
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
from common import machine, wait_until
from writes import WORDS

sys.path.append(str(Path(__file__).resolve().parent.parent))
from crash_team import Teamwork, answered
from support.client import Client
from support.postgres import Postgres
from support.replies import eventually, ok
from support.samples import item
from support.server import Server

from sidecar.store.queries.jobs import LEASE

WRITERS = 6
# Then a new database is started, since each round checks the whole of it.
ROUNDS_PER_DATABASE = 25
MIX = {"store": 5, "batch": 1, "update": 3, "forget": 1}
# The queue parks a job that kill after kill has interrupted, in case the job is the cause.
PARKED = "its worker stopped during every attempt"

# The schema declares no foreign keys, so these stand in for them.
DANGLING = {
    "records without a project": "records WHERE project_id NOT IN (SELECT id FROM projects)",
    "jobs without a project": "jobs WHERE project_id NOT IN (SELECT id FROM projects)",
    "marks without a record": "marks m WHERE NOT EXISTS (SELECT 1 FROM records r WHERE r.seq = m.seq)",
    "records without a row for their vector": "records r WHERE NOT EXISTS "
    "(SELECT 1 FROM vectors v WHERE v.project_id = r.project_id AND v.digest = r.digest)",
}


class State(NamedTuple):
    content: str
    version: int = 1
    lifecycle: str = "active"


@dataclass
class Write:
    """A request, and what it makes of each record that it touches, by title."""

    kind: str
    method: str
    path: str
    body: Any = None
    effects: dict[str, State] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    sent_at: float = 0
    reply: Any = None

    def send(self, client: Client) -> Any:
        # Past Client.request, whose schema checks would leave the server idle.
        path, self.sent_at = f"/v1/projects/{client.project}/{self.path}", time.time()
        return answered(
            client.server.http.request(self.method, path, json=self.body, headers=client.headers | self.headers)
        )


class Round:
    """One life of the server. It has a project of its own, since a dead worker's lease holds up an older one."""

    def __init__(self, client: Client, seed: str) -> None:
        self.client, self.seed = client, seed
        self.expected: dict[str, State] = {}
        self.answered: list[Write] = []
        self.unanswered: list[Write] = []
        self.team = [Teamwork(client, step) for step in Teamwork.STEPS]
        self.jobs: dict[str, str | None] = {}  # id -> the period of the summary that it makes

    def attempt(self, write: Write) -> bool:
        try:
            write.reply = write.send(self.client)
        except httpx2.TransportError:
            self.unanswered.append(write)
            return False
        self.answered.append(write)
        self.expected |= write.effects
        return True

    def write(self, writer: int) -> None:
        rng, uids = random.Random(f"{self.seed}/{writer}"), {}
        for number in itertools.count():
            word = f"w{writer}n{number}"
            kind = rng.choices(list(MIX), list(MIX.values()))[0] if uids else "store"
            if kind in ("store", "batch"):
                write = storing(kind, word, 1 if kind == "store" else rng.randint(2, 20), rng)
            else:
                title = rng.choice(list(uids))
                was, path = self.expected[title], f"memories/{uids[title]}"
                if kind == "update":
                    now = State(sentence(word, rng), was.version + 1)
                    write = Write(kind, "PATCH", path, {"content": now.content}, {title: now})
                else:
                    write = Write(kind, "DELETE", path, None, {title: State(was.content, was.version + 1, "forgotten")})
                    del uids[title]
            if rng.random() < 0.5:
                write.headers["Idempotency-Key"] = word
            if not self.attempt(write):
                return
            if kind in ("store", "batch"):
                records = [write.reply] if kind == "store" else write.reply
                uids |= {title: record["uid"] for title, record in zip(write.effects, records, strict=True)}

    def queue_jobs(self) -> None:
        """Each day and session is summarised by one job, from notes that no writer touches."""
        rng = random.Random(f"{self.seed}/jobs")
        # Consolidation is the slowest by far. In every round, it would be the only job that a kill ever met.
        consolidating = rng.random() < 0.3
        for number in itertools.count():
            day, session = str(date(2020, 1, 1) + timedelta(number)), f"session{number}"
            notes = storing("batch", f"job{number}", 25, rng, timestamp=day)
            notes.headers["X-Session"] = session
            if not self.attempt(notes):
                return
            wanted: dict[str | None, Write] = {
                day: Write("job", "POST", "jobs", {"kind": "digest", "date": day}),
                session: Write("job", "POST", f"sessions/{session}/end"),
            }
            if consolidating:
                wanted[None] = Write("job", "POST", "jobs", {"kind": "consolidate"})
            for period, write in wanted.items():
                if not self.attempt(write):
                    return
                self.jobs[write.reply["id"]] = period

    def stored(self) -> dict[str, State]:
        records, body = [], {"type": "events", "filters": {"lifecycle": ["active", "forgotten"]}, "limit": 1000}
        while page := Write("recall", "POST", "recall", body).send(self.client):
            records += page
            body["cursor"] = page[-1]["uid"]
        twice = [title for title, count in Counter(record["title"] for record in records).items() if count > 1]
        assert not twice, f"{self.client.project}: stored twice: {twice[:5]}"
        return {each["title"]: State(each["content"], each["version"], each["lifecycle"]) for each in records}

    def check_records(self) -> None:
        found = self.stored()
        wrong = sorted(title for title in found | self.expected if found.get(title) != self.expected.get(title))
        assert not wrong, (
            f"{self.client.project}: {len(wrong)} records are lost or wrong. {wrong[0]} was acknowledged as "
            f"{self.expected.get(wrong[0])}, and is {found.get(wrong[0])}"
        )

    def check_recovery(self, tally: Counter[str]) -> None:
        found = self.stored()
        for write in self.unanswered:
            landed = {found.get(title) == state for title, state in write.effects.items()}
            assert len(landed) < 2, f"{self.client.project}: part of a batch is stored: {list(write.effects)}"
            if True in landed:
                self.expected |= write.effects
                tally["landed"] += 1
        self.check_records()

        for write in self.unanswered:
            if "Idempotency-Key" in write.headers:
                write.send(self.client)
                self.expected |= write.effects
                tally["retried"] += 1
        for write in [each for each in self.answered if "Idempotency-Key" in each.headers][-20:]:
            assert write.send(self.client) == write.reply, f"a repeated {write.kind} got another reply"
            tally["repeated"] += 1
        self.check_records()

        titles: dict[str, set[str]] = {}
        for title, state in self.expected.items():
            if state.lifecycle == "active":
                titles.setdefault(state.content.split()[0], set()).add(title)
        for word, wanted in titles.items():
            query = {"query": f'"{word}"', "types": ["events"], "limit": 100}
            missed = wanted - {hit["title"] for hit in Write("search", "POST", "search", query).send(self.client)}
            assert not missed, f"{self.client.project}: a search for {word} misses {sorted(missed)}"
            tally["searched"] += len(wanted)


def sentence(word: str, rng: random.Random) -> str:
    return f"{word} decided {' '.join(rng.choices(WORDS, k=10))}."


def storing(kind: str, word: str, count: int, rng: random.Random, **fields: str) -> Write:
    """The server picks the ids, so that a write which happens twice leaves two records."""
    effects = {f"{word}i{number}": State(sentence(word, rng)) for number in range(count)}
    items = [item(title=title, content=state.content, **fields) for title, state in effects.items()]
    path, body = ("store", items[0]) if kind == "store" else ("store/batch", {"items": items})
    return Write(kind, "POST", path, body, effects)


def check_database(server: Server) -> None:
    if "AGENTMEM_DATABASE_URL" not in server.env:
        assert (faults := server.query("PRAGMA integrity_check")) == [("ok",)], faults
        assert not (faults := server.query("PRAGMA foreign_key_check")), faults
    for what, rows in DANGLING.items():
        assert server.query(f"SELECT COUNT(*) FROM {rows}") == [(0,)], f"there are {what}"


def check_jobs(server: Server, rounds: list[Round]) -> None:
    """In one snapshot: no acknowledged job is lost or failed, and each has made one summary if done, else none."""
    rows = server.query(
        "SELECT '', id, status, error FROM jobs UNION ALL SELECT name, '', '', fields "
        "FROM records JOIN projects ON projects.id = project_id WHERE kind = 'summary'"
    )
    jobs = {id_: (status, error) for project, id_, status, error in rows if not project}
    versions = Counter((project, json.loads(fields)["period"]) for project, _, _, fields in rows if project)
    for each in rounds:
        for id_, period in each.jobs.items():
            status, error = jobs.get(id_, ("lost", None))
            assert status not in ("lost", "failed") or error == PARKED, f"job {id_} is {status}: {error}"
            made = versions[each.client.project, period]
            assert not period or made == (status == "done"), f"job {id_} is {status}, with {made} summaries of {period}"


@dataclass
class Totals:
    tally: Counter[str] = field(default_factory=Counter)
    acknowledged: Counter[str] = field(default_factory=Counter)
    requests: Counter[str] = field(default_factory=Counter)  # in flight at a kill
    jobs: Counter[str] = field(default_factory=Counter)  # running at a kill
    parked: Counter[str] = field(default_factory=Counter)


def run(server: Server, postgres: Postgres | None, numbers: range, seed: int, totals: Totals) -> None:
    rng, rounds = random.Random(f"{seed}/{numbers[0]}"), []
    tally, requests, jobs = totals.tally, totals.requests, totals.jobs
    server.start()
    assert ok(server.http.get("/ready"))["embeddings"]["status"] == "ready", "the model did not load"
    born = time.time()
    for number in numbers:
        rounds.append(this := Round(server.client(f"round{number}"), f"{seed}/{number}"))
        this.client.stats()  # a key's first use is slow, and would take up the round
        if number % 5 == 0:  # so is the first `remember`, which otherwise is never answered before the kill
            ok(server.client("warm").post("remember", {"text": f"We decided on round {number}"}))
        with ThreadPoolExecutor(WRITERS + 1 + len(this.team)) as pool:
            work = [pool.submit(this.queue_jobs), *(pool.submit(this.write, n) for n in range(WRITERS))]
            work += [pool.submit(each.run) for each in this.team]
            try:
                time.sleep(rng.uniform(0.1, 1.5))
                if postgres and number % 4 == 0:
                    postgres.stop("immediate")
                    postgres.start()
                    tally["database_crashes"] += 1
                    eventually(lambda: server.http.get("/ready").is_success, "the server to find its database again")
            finally:
                killed = time.time()
                assert server.process.poll() is None, f"the server died by itself:\n{server.log()[-2000:]}"
                server.kill()
            dead = time.time()
            for each in work:
                each.result()
        server.start()

        # A lease that the dead server took out, and that has not run out yet, marks a job that it was running.
        leased = f"due_at - {LEASE} BETWEEN {born * 1000:.0f} AND {dead * 1000:.0f}"
        running = [kind for (kind,) in server.query(f"SELECT kind FROM jobs WHERE status = 'running' AND {leased}")]
        flying = [write.kind for write in this.unanswered if write.sent_at < killed]
        flying += [each.cut_off[0] for each in this.team if each.cut_off]
        born = dead
        jobs.update(running)
        requests.update(flying)
        tally.update(with_requests=bool(flying), with_jobs=bool(running))
        check_database(server)
        check_jobs(server, rounds)
        this.check_recovery(tally)
        totals.acknowledged += Counter(write.kind for write in this.answered)
        for each in this.team:
            totals.acknowledged += each.check_recovery()
        print(f"Round {number}: {len(this.answered)} acknowledged; {len(flying)} requests, {len(running)} jobs cut off")

    owed = "SELECT 1 FROM jobs WHERE status IN ('queued', 'running') LIMIT 1"
    wait_until("the jobs to end", lambda: not server.query(owed), 60 + 20 * len(numbers))
    parked = dict(server.query(f"SELECT id, kind FROM jobs WHERE status = 'failed' AND error = '{PARKED}'"))
    for id_, name in server.query("SELECT j.id, p.name FROM jobs j JOIN projects p ON p.id = j.project_id"):
        if id_ in parked:
            ok(server.client(name).post(f"jobs/{id_}/retry"))
    wait_until("the retried jobs to end", lambda: not server.query(owed), 120)
    check_database(server)
    check_jobs(server, rounds)
    failed = server.query(f"SELECT kind, error FROM jobs WHERE status = 'failed' AND error <> '{PARKED}'")
    assert not failed, f"jobs failed: {failed}"
    for each in rounds:
        each.check_records()
        tally["notes"] += sum(part.check_learned() for part in each.team)
        assert not each.client.stats()["pending"], f"{each.client.project} is owed vectors, and no job will make them"
    errors = [line for line in server.log().splitlines() if '"level":"error"' in line or "Traceback" in line]
    # Background work rightly reports the crashes of the database that this run causes.
    errors = [line for line in errors if not (postgres and "PostgreSQL is not available" in line)]
    assert not errors, f"the server logged {len(errors)} errors, the first: {errors[0]}"

    totals.parked.update(parked.values())
    tally["resumed"] += server.query("SELECT COUNT(*) FROM jobs WHERE attempts > 1")[0][0]
    tally.update(records=sum(len(each.expected) for each in rounds), jobs=sum(len(each.jobs) for each in rounds))


def report(totals: Totals, count: int) -> None:
    tally = totals.tally
    print(f"Acknowledged       {listed(totals.acknowledged)}; none lost")
    print(f"Requests in flight {listed(totals.requests)}, at {tally['with_requests']} of {count} kills")
    print(f"Jobs running       {listed(totals.jobs)}, at {tally['with_jobs']} of {count} kills")
    print(f"Database crashes   {tally['database_crashes']}")
    print(f"Unanswered writes  {tally['landed']} had been committed, each one whole")
    print(f"Idempotency-Key    {tally['retried']} unanswered and {tally['repeated']} answered requests sent again")
    print(f"Records            {tally['records']}; {tally['searched']} searched for; {tally['notes']} notes learned")
    print(f"Jobs               {tally['jobs']} done once; {tally['resumed']} needed another attempt")
    print(f"Parked by kills    {listed(totals.parked)}, and then retried by request")
    assert totals.requests and totals.jobs, "the kills did not interrupt both requests and jobs; use more rounds"


def listed(counts: Counter[str]) -> str:
    parts = ", ".join(f"{count} {name}" for name, count in counts.most_common())
    return f"{counts.total()} ({parts})" if counts else "0"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgres", action="store_true", help="use a PostgreSQL server of the script's own")
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{machine()}; {'PostgreSQL' if args.postgres else 'SQLite'} engine, seed {args.seed}")
    with ExitStack() as stack:
        postgres = stack.enter_context(closing(Postgres())) if args.postgres else None
        try:
            totals, numbers = Totals(), range(1, args.rounds + 1)
            for start in range(0, args.rounds, ROUNDS_PER_DATABASE):
                with (
                    tempfile.TemporaryDirectory() as folder,
                    closing(Server(Path(folder), postgres, model=True)) as server,
                ):
                    run(server, postgres, numbers[start : start + ROUNDS_PER_DATABASE], args.seed, totals)
            report(totals, args.rounds)
        except (AssertionError, TimeoutError) as broken:
            sys.exit(f"Failed: {broken}")


if __name__ == "__main__":
    main()
