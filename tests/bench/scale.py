"""Time and memory of each kind of request at a usual size, and at ten times that. Linux only.

    .venv/bin/python tests/bench/scale.py

Each time is the median of five runs. Memory is how far the server's peak rose above where it stood.
The exit status is 1 when either grows faster than the input, with a fifth allowed for noise.
"""

import http.client
import itertools
import json
import random
import re
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from common import Server, machine, serve
from prose import event, prose

MOST_GROWTH = 12
NOISE_MB = 2
RUNS = 5

rng, names = random.Random(0), (f"/v1/projects/p{n}" for n in itertools.count())


def send(server: Server, path: str, body: object = None) -> None:
    payload = body if body is None or isinstance(body, bytes) else json.dumps(body)
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=300)) as connection:
        connection.request("GET" if body is None else "POST", path, payload, {"Authorization": f"Bearer {server.key}"})
        response = connection.getresponse()
        if response.status >= 300:
            raise RuntimeError(f"{path} answered {response.status}: {response.read()!r}")
        while response.read(2**16):
            pass


def lines(count: int) -> bytes:
    return "".join(json.dumps(event(rng)) + "\n" for _ in range(count)).encode()


def cases(server: Server) -> dict[str, tuple[int, Callable[[int], tuple[str, object]]]]:
    """The usual size of each, and how to make its request at a size."""
    filled = {count: next(names) for count in (2000, 20_000)}
    for count, project in filled.items():
        send(server, f"{project}/import", lines(count))
        send(server, f"{project}/search", {"query": "warm"})

    def prompts(count: int) -> dict:
        return {"session": "s", "events": [{"kind": "prompt", "text": prose(rng, 200)} for _ in range(count)]}

    def with_metadata(count: int) -> dict:
        made = event(rng)
        made["data"]["metadata"] = {f"k{n}": prose(rng, 20) for n in range(count)}
        return made

    def search(**body: object) -> tuple[str, object]:
        return f"{filled[2000]}/search", body

    return {
        "store, characters": (100_000, lambda n: (f"{next(names)}/store", event(rng, n))),
        "store, metadata keys": (1000, lambda n: (f"{next(names)}/store", with_metadata(n))),
        "batch, items": (100, lambda n: (f"{next(names)}/store/batch", {"items": [event(rng) for _ in range(n)]})),
        "observe, events": (100, lambda n: (f"{next(names)}/observe", prompts(n))),
        "import, lines": (1000, lambda n: (f"{next(names)}/import", lines(n))),
        "export, lines": (2000, lambda n: (f"{filled[n]}/export", None)),
        "recall, records": (100, lambda n: (f"{filled[2000]}/recall", {"type": "events", "limit": n})),
        "search, characters": (800, lambda n: search(query=prose(rng, n))),
        "search, hits": (100, lambda n: search(query=prose(rng, 60), limit=n, min_relevance=0)),
        "search, memories": (2000, lambda n: (f"{filled[n]}/search", {"query": prose(rng, 60)})),
    }


def status_mb(server: Server, name: str) -> float:
    return int(re.search(rf"{name}:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) * 1024 / 1e6


def measure(server: Server, make: Callable[[int], tuple[str, object]], size: int) -> tuple[float, float]:
    times, before = [], status_mb(server, "VmRSS")
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # resets the peak
    for _ in range(RUNS):
        request, start = make(size), time.perf_counter()
        send(server, *request)
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times), status_mb(server, "VmHWM") - before


def main() -> None:
    missed = []
    # Without the worker, so that embedding what one case stored does not slow the next.
    with serve(AGENTMEM_WORKER="false") as server:
        print(f"{machine()}\n{'Request':<21} {'Size':>7} {'ms':>7} {'MB':>4} {'10x: ms':>8} {'MB':>4} {'Time':>6}")
        for name, (size, make) in cases(server).items():
            (ms, mb), (more_ms, more_mb) = (measure(server, make, n) for n in (size, 10 * size))
            print(f"{name:<21} {size:7} {ms:7.1f} {mb:4.0f} {more_ms:8.1f} {more_mb:4.0f} {more_ms / ms:5.1f}x")
            if more_ms > MOST_GROWTH * ms or more_mb > MOST_GROWTH * max(mb, NOISE_MB):
                missed.append(name)
    if missed:
        sys.exit(f"Grew faster than its input: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
