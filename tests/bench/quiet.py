"""Replays an ordinary 200-step session through the real hook, and counts what is injected after the first prompt.

    .venv/bin/python tests/bench/quiet.py commits.json.gz

The project holds 500 commit messages and the model is loaded. The prompts and files are about other things, a
colleague works on other files, and one test fails in a way that nobody has seen. The aim is no injection at all.
"""

import gzip
import json
import sys
import tempfile
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.server import Server
from team_demo import Agent

from sidecar.sessions.context_block import tokens

PROMPTS = [
    "Now add a test for the empty cart",
    "Rename the helper and update its callers",
    "That looks good, carry on",
    "Why does the total come out as a float?",
    "Move the discount logic into its own module",
    "Run the linter and fix what it finds",
    "Add a docstring to the public functions",
    "Please commit this with a short message",
]


def main() -> None:
    memories = json.loads(gzip.decompress(Path(sys.argv[1]).read_bytes()))["projects"][0]["memories"][:500]
    with tempfile.TemporaryDirectory() as scratch, closing(Server(Path(scratch, "server"), model=True)) as server:
        ada, bob = (
            Agent(server.start() if name == "ada" else server, "shop", name, Path(scratch)) for name in ("ada", "bob")
        )
        team = bob.api.using(session=None)
        team.batch([{"type": "event", "data": {"type": "note", **memory}} for memory in memories])
        team.store("principle", content="Keep commits small")
        team.settle()
        ada.start()
        ada.prompt("Add discounts to the shopping cart")
        prompts, injected = cycle(PROMPTS), []
        steps = (
            lambda n: ada.use("Read", f"cart/part{n % 13}.py"),
            lambda n: ada.use("Edit", f"cart/part{n % 7}.py"),
            lambda n: ada.run("pytest -q", f"E   AssertionError: cart total is wrong for case {n}"),
            lambda n: ada.use("Edit", "cart/totals.py"),
            lambda n: ada.run("pytest -q"),
            lambda n: ada.run("git status"),
            lambda n: ada.hook("Stop", last_assistant_message=f"Step {n} is done."),
            lambda n: ada.prompt(next(prompts)),
        )
        for number, step in enumerate(islice(cycle(steps), 200)):
            injected += filter(None, [step(number)])
            if not number % 20:
                bob.use("Edit", f"shipping/rate{number}.py")
    print(*injected, sep="\n")
    print(f"200 steps: {len(injected)} injections, {sum(map(tokens, injected))} tokens")
    sys.exit(bool(injected))


if __name__ == "__main__":
    main()
