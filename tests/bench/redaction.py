"""Measures redaction: false alarms on a labelled set, speed on ordinary text, and growth on hostile input.

.venv/bin/python tests/bench/redaction.py commits.json.gz
"""

import argparse
import gzip
import json
import statistics
import time
import timeit
from pathlib import Path

from sidecar.text.redaction import redact

MOST_CHANGED = 0.002
MIB = 1 << 20
PEM_START = "-----BEGIN " + "PRIVATE KEY-----"
# A prefix, and the unit that is repeated after it.
HOSTILE = [
    *[("", unit) for unit in ("a", "<private>", "<private ", "eyJ", "eyJ-", "sk-", "password=", 'token="', "--token ")],
    *[("", unit) for unit in ("@://a:", "curl ", "authorization:", "bearer ", "%3DeyJaaaaaaaa", PEM_START)],
    *[(prefix, " ") for prefix in ("token=1 password", "authorization:", "<private", PEM_START)],
    *[(prefix, "a") for prefix in ("password=", 'password="', "@://a:", "authorization: ", "eyJ", PEM_START)],
    ("password=", "a."),
    ("", "password=hunter22 "),
]


def seconds(text: str, number: int = 1) -> float:
    return min(timeit.repeat(lambda: redact(text), timer=time.process_time, number=number, repeat=2)) / number


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled_set", type=Path)
    projects = json.loads(gzip.decompress(parser.parse_args().labelled_set.read_bytes()))["projects"]
    messages = [f"{each.get('title', '')}\n\n{each['content']}" for project in projects for each in project["memories"]]
    changed = sum(bool(redact(message)[1]) for message in messages)
    print(f"changed: {changed} of {len(messages)} messages ({changed / len(messages):.3%})")
    samples = [message[:300] for message in messages if len(message) >= 300][:1000]
    print(f"300 characters: median {statistics.median(seconds(text, 10) for text in samples) * 1e6:.1f} µs")
    for prefix, unit in HOSTILE:
        small, large = (seconds(prefix + unit * (size // len(unit))) for size in (MIB // 10, MIB))
        print(f"{prefix!r:30} + {unit!r:30} 1 MiB: {large * 1000:6.1f} ms, {large / small:4.1f} times a tenth of it")
    if changed > MOST_CHANGED * len(messages):
        raise SystemExit(f"More than {MOST_CHANGED:.1%} of the messages changed.")


if __name__ == "__main__":
    main()
