"""What a full disk and a damaged database file do to the server and its commands.

    .venv/bin/python tests/bench/disk.py [--only full|damaged]

The full disk is a small tmpfs of the script's own, which takes Linux and the right to mount. The exit status is 1
when a promise is broken, and 2 when the rest held but the disk could not be mounted.
"""

import argparse
import errno
import itertools
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import httpx2
from common import machine
from crash import check_database
from writes import note

sys.path.append(str(Path(__file__).resolve().parent.parent))
from support.client import Client
from support.launcher import AGENTMEM
from support.mcp_client import rpc
from support.replies import eventually, ids, ok
from support.samples import MIB, item
from support.server import Server

DISK_MB = 24
PAGE = 4096
NOTES = 600
NO_ROOM = (503, 507)


class CannotMount(Exception):
    pass


class Report:
    """Goes on after a broken promise, so that one run shows them all."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    @contextmanager
    def promise(self, what: str) -> Iterator[None]:
        try:
            yield
        except (AssertionError, httpx2.TransportError) as broken:
            self.counts["broken"] += 1
            print(f"  BROKEN  {what}: {str(broken).strip()[:400]}")
        else:
            self.counts["held"] += 1
            print(f"  held    {what}")


@contextmanager
def small_disk(folder: Path) -> Iterator[Path]:
    folder.mkdir()
    try:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m", "tmpfs", folder], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise CannotMount(error) from error
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


def fill(disk: Path, leaving: int = 0) -> Path:
    """Takes the free space with a file, which it returns."""
    ballast = disk / "ballast"
    with ballast.open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(MIB))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        file.truncate(file.tell() - leaving)
    return ballast


def files(folder: Path) -> dict[str, bytes]:
    """Without -shm files, which hold no data, and the empty log that a reader leaves."""
    found = {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.endswith("-shm")}
    return {name: data for name, data in found.items() if data or not name.endswith("-wal")}


def unchanged(folder: Path, before: dict[str, bytes]) -> None:
    after = files(folder)
    assert after == before, f"changed: {sorted(name for name in before | after if before.get(name) != after.get(name))}"


def refusal_to_serve(server: Server) -> str:
    """The message of a `serve` that must end by itself."""
    with subprocess.Popen([AGENTMEM, "serve"], env=server.env, stderr=subprocess.PIPE, text=True) as process:
        said = ""
        for line in process.stderr:
            if '"serving"' in line:
                process.kill()
                raise AssertionError("the server started")
            said += line
    assert process.returncode == 1 and "Traceback" not in said, said
    return said


def says(text: str, *words: str) -> None:
    assert all(word in text for word in words), f"wanted {words} in: {text}"


def every_id(client: Client) -> set[str]:
    return {line["data"]["id"] for line in client.export_lines(types="events")}


def full_while_serving(report: Report, server: Server, disk: Path, rng: random.Random) -> None:
    client, unused = server.start().client(), server.client(role="write")
    notes = (note(number, rng) for number in itertools.count())
    acknowledged = {client.store(id="db", content="The standby database lives in Oslo")["id"]}
    client.settle()
    # The disk fills while vectors and jobs are owed.
    acknowledged |= set(ids(client.batch(list(itertools.islice(notes, NOTES)))))
    jobs = [client.queue("consolidate"), client.queue("digest")]
    ballast, statuses = fill(disk, leaving=MIB // 4), Counter()

    with report.promise("stores are refused with 507 or 503, and a reason"):
        while statuses.total() - statuses[200] - statuses[201] < 50:
            assert statuses.total() < 5000, "the disk never filled"
            reply = client.post("store", next(notes))
            statuses[reply.status_code] += 1
            if reply.is_success:
                acknowledged.add(reply.json()["id"])
            else:
                assert reply.status_code in NO_ROOM, reply.text
                says(reply.json()["error"]["message"], "disk")
    print(f"          by status: {dict(statuses)}; {client.stats()['pending']} pending in the background")
    # What is too small for a store may still take a lesser write, so let the background use that up.
    time.sleep(6)

    with report.promise("so are other writes, over REST and MCP"):
        event = {"events": [{"kind": "prompt", "text": "Where is the standby?"}], "session": "s"}
        for method, path, body in (
            ("POST", "store/batch", {"items": [item(), item()]}),
            ("PATCH", "memories/db", {"content": "It moved"}),
            ("DELETE", "memories/db", None),
            ("PUT", "state", {"content": "Freeing space"}),
            ("POST", "observe", event),
        ):
            reply = client.request(method, path, body)
            assert reply.status_code in NO_ROOM, f"{method} {path} answered {reply.status_code}"
        with client.mcp() as mcp:
            says(mcp.error("store", **item()), "disk")
    for who, reader in (("", client), (" in a session", client.using(session="reader"))):
        with report.promise(f"get, recall, search, context and the briefing answer{who}"):
            assert reader.get("db")["version"] == 1
            assert reader.recall()
            assert "db" in ids(reader.search("standby Oslo"))
            says(ok(reader.post("context", {"query": "standby database"}))["text"], "Oslo")
            assert reader.briefing()["hot_events"]
            call = rpc("tools/call", name="search", arguments={"query": "standby Oslo", "project": client.project})
            says(reader.post("/mcp", call, {"Accept": "application/json, text/event-stream"}).text, "lives in Oslo")
    with report.promise("/ready and /metrics answer"):
        ok(server.http.get("/ready"))
        says(client.request("GET", "/metrics").text, "agentmem_jobs")
    with report.promise("a key that was never used is accepted"):
        assert unused.recall() == []
    with report.promise("a backup to another disk works"):
        assert server.cli("backup", server.folder / "rescue.db").json["bytes"]

    # Longer than a job's lease, so that the workers meet the full disk on claiming as well as on finishing.
    time.sleep(8)
    failures = sum(server.log().count(event) for event in ("background_step_failed", "job_failed"))
    ballast.unlink()
    freed = time.monotonic()
    with report.promise("with room again, writes, jobs and embedding resume without a restart"):
        assert failures, "background work never met the full disk"
        acknowledged.add(client.store(id="cat", content="The office kitten sleeps on the printer")["id"])
        for job in (*jobs, client.queue("profile")):
            client.finish(job)
        while owed := client.stats()["pending"]:  # however slow the machine, as long as it moves
            eventually(lambda owed=owed: client.stats()["pending"] < owed, f"progress with {owed} pending")
            time.sleep(1)
        assert "cat" in ids(client.search("where does the cat nap"))
        print(f"          {failures} background failures outlived; caught up in {time.monotonic() - freed:.0f} s")
    with report.promise(f"the {len(acknowledged)} acknowledged records are there, and no refused one"):
        assert not (wrong := every_id(client) ^ acknowledged), sorted(wrong)
        check_database(server)
        assert "operation_failed" not in server.log(), "an internal error was logged"

    for how, stop in (("a kill", server.kill), ("a clean stop", server.stop)):
        acknowledged.add(client.store()["id"])
        stop()
        ballast = fill(disk)
        with report.promise(f"started on a full disk after {how}, it serves reads or says that the disk is full"):
            try:
                server.start()
            except AssertionError:
                says(refusal_to_serve(server), "disk is full")
                print("          it refuses to start")
            else:
                assert every_id(client) == acknowledged, "records are missing"
                print("          it serves")
        ballast.unlink()
        with report.promise("and with room again it has lost nothing, and stores"):
            if server.process.poll() is not None:
                server.start()
            assert every_id(client) == acknowledged, "records are missing"
            acknowledged.add(client.store()["id"])
    server.stop()


def full_backup(report: Report, server: Server, disk: Path, rng: random.Random) -> None:
    earlier = disk / "earlier.db"
    client = server.start().client()
    assert server.cli("backup", earlier).json
    client.batch([note(number, rng) for number in range(NOTES)])
    for leaving in (0, MIB // 4):
        ballast = fill(disk, leaving)
        for target in (disk / "new.db", earlier):
            with report.promise(f"a backup to {target.name}, {leaving // 1024} KiB free, fails and leaves no trace"):
                before = files(disk)
                says(server.cli("backup", target).error.lower(), str(disk).lower(), "free")
                unchanged(disk, before)
        ballast.unlink()
    ballast, new = fill(disk), str(disk / "new.db")
    with report.promise("a first start on a full disk says so, and leaves nothing in the way of the next"):
        before = files(disk)
        says(server.cli("projects", AGENTMEM_DB_PATH=new).error, "disk is full")
        unchanged(disk, before)
        ballast.unlink()
        assert server.cli("projects", AGENTMEM_DB_PATH=new).json == []


def full(report: Report, folder: Path, rng: random.Random) -> None:
    print(f"The database's disk is full ({DISK_MB} MiB)")
    with small_disk(folder / "disk") as disk:
        path = str(disk / "memory.db")
        with closing(Server(folder / "full", model=True, AGENTMEM_DB_PATH=path)) as server:
            full_while_serving(report, server, disk, rng)
    print("Another disk is full")
    with small_disk(folder / "other") as disk, closing(Server(folder / "backup")) as server:
        full_backup(report, server, disk, rng)


def overwrite(path: Path, start: int, data: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(start)
        file.write(data)


def truncate(path: Path, size: int) -> None:
    with path.open("r+b") as file:
        file.truncate(size)


def overwrite_middle(path: Path, rng: random.Random) -> None:
    pages = path.stat().st_size // PAGE
    overwrite(path, pages // 2 * PAGE, rng.randbytes(pages // 4 * PAGE))


Harm = Callable[[Path, random.Random], None]
HEADER = "header overwritten"
HARMS: dict[str, Harm] = {
    HEADER: lambda path, rng: overwrite(path, 0, rng.randbytes(100)),
    "cut in half": lambda path, rng: truncate(path, path.stat().st_size // 2),
    "cut to nothing": lambda path, rng: truncate(path, 0),
    "middle pages overwritten": overwrite_middle,
    "deleted": lambda path, rng: path.unlink(),
}


def restores(report: Report, client: Client, backup: Path, saved: set[str], evidence: dict[str, bytes]) -> None:
    server = client.server
    with report.promise("restore brings the backup back"):
        assert server.cli("restore", backup).json
        if not server.process:
            server.start()
        elif not (reply := client.request("GET", "stats")).is_success:
            says(reply.text, "restart")  # a running server must follow, or say that it cannot
            server.restart()
        assert every_id(client) == saved, "the server does not hold the backup's records"
        new = client.store(id="after-restore")["id"]
        server.kill()
        assert server.cli("get", "-u", client.project, new).code == 0, "a write acknowledged afterwards is lost"
        check_database(server)
    if log := evidence.get("memory.db-wal"):
        with report.promise("and keeps what was written since the backup"):
            assert b"since-backup" in log
            kept = [data for name, data in files(server.db_path.parent).items() if ".replaced-" in name]
            assert any(b"since-backup" in data for data in kept), "no *.replaced-* file holds the log's records"


def mended_or_refused(report: Report, client: Client, acknowledged: set[str]) -> None:
    """SQLite does not read a page from the file while it has that page cached or in the log, as it has the first."""
    server = client.server
    with report.promise("the next start refuses it, or the log mends it and nothing is lost"):
        try:
            server.start()
        except AssertionError:
            server.kill()
            says(refusal_to_serve(server), str(server.db_path), "restore")
        else:
            assert every_id(client) == acknowledged, "records are missing"
            check_database(server)


def damaged(report: Report, folder: Path, rng: random.Random) -> None:
    with closing(Server(folder / "damaged")) as server:
        client, data, backup = server.start().client(), server.db_path.parent, folder / "backup.db"
        saved = set(ids(client.batch([note(number, rng) for number in range(NOTES)])))
        assert server.cli("backup", backup).json
        server.stop()
        shutil.copytree(data, folder / "stopped")
        server.start()
        client.store(id="since-backup")
        server.kill()
        shutil.copytree(data, folder / "killed")

        def reset(state: str) -> None:
            if server.process:
                server.kill()
            shutil.rmtree(data)
            shutil.copytree(folder / state, data)

        for state, (name, harm) in itertools.product(("stopped", "killed"), HARMS.items()):
            if (state, name) == ("stopped", "deleted"):
                continue  # nothing is left to tell it from a first start
            print(f"The file of a {state} server: {name}")
            reset(state)
            harm(server.db_path, rng)
            if (state, name) == ("killed", HEADER):
                mended_or_refused(report, client, saved | {"since-backup"})
                restores(report, client, backup, saved, {})
                continue
            before = files(data)
            with report.promise("serve refuses it, and names the file and the way to restore it"):
                says(refusal_to_serve(server), str(server.db_path), "restore")
            with report.promise("backup does not put it in place of a good backup"):
                earlier = shutil.copy(backup, folder / "earlier.db")
                run = server.cli("backup", earlier)
                assert run.code and run.error and earlier.read_bytes() == backup.read_bytes(), "it did"
            with report.promise("it is left as it is"):
                unchanged(data, before)
            restores(report, client, backup, saved, before)

        for name, harm in HARMS.items():
            print(f"The file of a running server: {name}")
            reset("stopped")
            server.start()
            latest = client.store()["id"]
            harm(server.db_path, rng)
            if name == HEADER:
                acknowledged = {*saved, latest, client.store()["id"]}
                server.stop()
                mended_or_refused(report, client, acknowledged)
                restores(report, client, backup, saved, {})
                continue
            before = files(data).get(server.db_path.name)
            with report.promise("requests get a 503 that names the way to restore it, and never a 500"):
                eventually(lambda: reports_damage(client), "a 503", timeout=8)
            with report.promise("the file is left as it is"):
                assert files(data).get(server.db_path.name) == before, "it was changed or replaced"
            restores(report, client, backup, saved, {})


def reports_damage(client: Client) -> bool:
    """A page that is still cached may be served, so it can take more than one try."""
    replies = [client.post("store", item()), client.post("search", {"query": "deploy"})]
    replies += [client.post("recall", {"type": "events", "limit": 1000}), client.request("GET", "/ready")]
    refusals = [reply for reply in replies if not reply.is_success]
    for reply in refusals:
        assert reply.status_code == 503, reply.text
        says(reply.text, "restore")
    return bool(refusals)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=("full", "damaged"))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{machine()}; seed {args.seed}")
    report, complete = Report(), True
    for part in (full, damaged):
        if args.only in (None, part.__name__):
            with tempfile.TemporaryDirectory() as folder:
                try:
                    part(report, Path(folder), random.Random(args.seed))
                except CannotMount as error:
                    print(f"NOT RUN: the full disk. Mounting a tmpfs needs root on Linux ({error})")
                    complete = False
    print(f"{report.counts['held']} promises held, {report.counts['broken']} broken")
    sys.exit(1 if report.counts["broken"] else 0 if complete else 2)


if __name__ == "__main__":
    main()
