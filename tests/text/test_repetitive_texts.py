"""A long run of one character costs the server about as much as a run of letters."""

import os
import sys
from pathlib import Path

import pytest
from support.replies import ok
from support.samples import item

pytestmark = [
    pytest.mark.sqlite_only,
    pytest.mark.skipif(sys.platform != "linux", reason="reads the server's CPU time from /proc"),
]


def curate(api, character):
    lists = [f"1. Build part {n}\n2. Test part {n}\n3. Ship part {n} {character * 1900}" for n in range(50)]
    assert len(api.run("curate", text="\n\n".join(lists))["candidates"]) == 50


def context(api, character):
    api.set_state(character * 1200)
    api.batch([item("principle", name=f"rule {n}", content=f"{n} {character * 400}") for n in range(30)])
    for _ in range(10):
        assert {each["layer"] for each in ok(api.post("context", {}))["items"]} == {"state", "principles"}


def digest(api, character):
    day = "2025-03-02"
    api.batch([item("event", content=f"a{character * 5990}b", timestamp=f"{day}T10:0{n}:00Z") for n in range(10)])
    api.run("digest", date=day)
    assert api.recall("summaries")


def cpu_seconds(server):
    user, system = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize(("work", "character"), [(curate, "-"), (context, "<"), (digest, "\n")])
def test_a_run_of_one_character_costs_what_letters_do(plain_server, work, character):
    def cost(character):
        before = cpu_seconds(plain_server)
        work(plain_server.client(), character)
        return cpu_seconds(plain_server) - before

    # Other tests' background jobs can add to one measurement, and the clock ticks only every 10 ms.
    assert any(cost(character) < 3 * cost("x") + 0.1 for _ in range(3))
