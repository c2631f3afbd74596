"""Builds large projects from a labelled set of commit messages, with stand-in vectors.

Each memory mixes paragraphs of two real messages and gets some identifiers of its own, so lengths, word
frequencies and vocabulary growth stay realistic. Embedding 100,000 would take over an hour, so a passage's
vector is the real vector of a random real title, plus noise.
"""

import gzip
import json
import random
from contextlib import closing
from pathlib import Path

import numpy as np

from sidecar.dates import time
from sidecar.memory.caller import LOCAL
from sidecar.memory.kinds import EVENT
from sidecar.models.local import LocalEmbedder
from sidecar.records.writer import Writer
from sidecar.search.vectors import pack
from sidecar.settings import DEFAULT_MODEL
from sidecar.store.queries import projects, vectors
from sidecar.store.sqlite import database_file
from sidecar.store.sqlite.engine import connect, transaction
from sidecar.text.passages import passages_to_embed


class Corpus:
    def __init__(self, labelled_set: Path) -> None:
        project = json.loads(gzip.decompress(labelled_set.read_bytes()))["projects"][0]
        self.name, self.messages = project["name"], project["memories"]
        self.queries = [query["query"] for query in project["queries"]]

    def memory(self, number: int, rng: random.Random) -> dict:
        one, other = rng.choices(self.messages, k=2)
        paragraphs = [*one["content"].split("\n\n")[:-1], rng.choice(other["content"].split("\n\n"))]
        return {
            "type": "note",
            "title": one["title"],
            "content": "\n\n".join(paragraphs) + f"\n\nSee {rng.getrandbits(40):010x}.",
            # In batches of four, an hour apart.
            "timestamp": time.iso(time.parse("2023-01-01") + number // 4 * time.HOUR + number % 4),
        }

    def build(self, db: Path, sizes: dict[str, int]) -> None:
        """Projects of one size hold the same memories, whichever database they are in."""
        database_file.prepare(db)
        embedder = LocalEmbedder(DEFAULT_MODEL)
        real = np.array([embedder.model.passage(message["title"]) for message in self.messages[::6]])
        with closing(connect(db)) as connection:
            connection.execute("PRAGMA cache_size=-200000")
            for name, size in sizes.items():
                rng, noise = random.Random(size), np.random.default_rng(size)
                with transaction(connection, "BEGIN IMMEDIATE") as tx:
                    writer = Writer(tx, projects.lock(tx, name), LOCAL)
                    for number in range(size):
                        record = writer.store(EVENT, self.memory(number, rng) | {"id": f"n{number}"})
                        spans = [span for span, _ in passages_to_embed(record.content)]
                        made = noise.choice(real, len(spans)) + noise.normal(0, 0.03, (len(spans), real.shape[1]))
                        vectors.save(tx, writer.project, record.digest, embedder.id, pack(spans, made), finished=True)
