"""A project's waiting writes share a transaction, and must end as they would have one at a time."""

from concurrent.futures import ThreadPoolExecutor

from support.replies import ids, ok
from support.samples import item


def bytes_held(api):
    sql = "SELECT SUM(size) FROM records WHERE project_id = (SELECT id FROM projects WHERE name = ?)"
    return int(api.server.query(sql, api.project)[0][0])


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
    assert sorted(int(receipt["id"].rpartition("-")[2]) for [receipt] in first) == list(range(1, 33))
    assert api.stats()["stored_bytes"] == bytes_held(api)
    api.settle()


def test_writes_that_arrive_together_fill_a_quota_and_no_more(api):
    api.using(key=api.server.admin.key).set_policy(quota_mb=0.01)
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda number: api.post("store", item(content=f"{number:03} " * 250)), range(48))
        statuses = [reply.status_code for reply in replies]
    each = bytes_held(api) // statuses.count(200)
    assert set(statuses) == {200, 403}
    assert statuses.count(200) == int(0.01 * 2**20 // each)
    assert api.stats()["stored_bytes"] == bytes_held(api)


def test_purges_and_changes_of_policy_among_stores_keep_the_count_of_bytes(api):
    admin, old = api.as_admin(), api.batch([item(content=f"old {number}") for number in range(6)])

    def send(number):
        if number % 8 == 3:
            return ok(admin.memory("DELETE", old[number // 8]["uid"], purge=True))
        return admin.set_policy(excluded_terms=[f"word{number}"]) if number % 8 == 6 else api.store(content=str(number))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(send, range(48)))
    api.settle()
    assert len(set(ids(api.recall("event", limit=100)))) == 36
    assert api.stats()["stored_bytes"] == bytes_held(api)
