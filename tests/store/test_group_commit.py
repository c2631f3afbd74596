"""On PostgreSQL, a project's waiting writes share a transaction. One that fails must not affect the others."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.replies import ids
from support.samples import item


@pytest.mark.parametrize("engine", ["postgres"], indirect=True)
def test_failing_writes_lose_repeat_and_fail_no_others(api):
    def send(number):
        pair, is_bad = number // 2, number % 6 >= 4
        good = item(content=f"note {pair}")  # without an id, so a second run would be a second memory
        items = [good, item(id="absent", expected_version=7)] if is_bad else [good]
        return api.post("store/batch", {"items": items}, {"Idempotency-Key": str(pair)})

    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(send, range(96)))
    assert [reply.status_code for reply in replies] == [200, 200, 200, 200, 409, 409] * 16
    first, again = ([reply.json() for reply in replies[start::2] if reply.is_success] for start in (0, 1))
    assert first == again
    assert sorted(ids(api.recall("event", limit=100))) == sorted(receipt["id"] for [receipt] in first)
