"""Made-up text whose words are distributed like a language's, so that it costs as much to analyse."""

import itertools
import random

_SYLLABLES = [a + b for a in "bdfghklmnprstvz" for b in ("a", "e", "i", "o", "u", "an", "er", "is")]
_rng = random.Random(0)
_WORDS = ["".join(_rng.choices(_SYLLABLES, k=_rng.randint(1, 3))) for _ in range(20_000)]
# What makes the redaction look closely, as real notes do.
_WORDS[40:46] = ["token:", "--force", "key=value", "src/main.py", "https://example.test/a@b", "café"]
_ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def prose(rng: random.Random, chars: int) -> str:
    sentences = (" ".join(rng.choices(_WORDS, cum_weights=_ZIPF, k=12)) + "." for _ in range(chars // 40 + 1))
    return " ".join(sentences)[:chars]


def event(rng: random.Random, chars: int = 400) -> dict[str, object]:
    return {"type": "event", "data": {"type": "finding", "title": prose(rng, 40), "content": prose(rng, chars)}}
