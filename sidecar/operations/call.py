"""What an operation is handed: a store that is already bound to one project and one caller."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from sidecar import limits
from sidecar.memory.caller import Caller
from sidecar.operations.as_of import AsOf
from sidecar.records.writer import Writer
from sidecar.runtime.process import Runtime
from sidecar.store.database import Tx
from sidecar.store.queries import deliveries, idempotency, projects, quota, receipts, sessions
from sidecar.store.queries.deliveries import Delivery
from sidecar.store.queries.idempotency import Retry
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.receipts import Shown
from sidecar.text.analysis import AS_NEEDED, Analysis

T = TypeVar("T")
Wait = Callable[[], Awaitable[object]]


@dataclass(frozen=True, slots=True)
class Call:
    runtime: Runtime
    caller: Caller
    project: str
    retry: Retry | None = None
    analysis: Analysis = AS_NEEDED
    disconnect: Wait = asyncio.Future  # waits until the caller hangs up; a bare Future waits for ever

    async def read(self, work: Callable[[Memories], T], *, gated: bool = True) -> T:
        """Run `work` on a snapshot. Policy operations pass `gated=False`, so an admin can reopen a closed project."""

        def run(tx: Tx) -> T:
            memories = Memories(tx, projects.find(tx, self.project), self.caller)
            if gated:
                memories.project.rules.require_open("read")
            return work(memories)

        return await self.runtime.db.read(run)

    async def write(self, work: Callable[[Writer], T], *, gated: bool = True, skip_quota: bool = False) -> T:
        """`work` returns the operation's reply, which is saved with the write if the caller may retry.

        Forgetting and undoing pass `skip_quota`, because a project at its quota must still be able to do those.
        """

        def run(tx: Tx) -> T:
            writer = Writer(tx, projects.lock(tx, self.project), self.caller, self.analysis)
            if gated:
                writer.project.rules.require_open("write")
            if gated and not skip_quota:
                writer.project.may_write = limits.WRITTEN_BYTES
            if self.retry is None:
                reply = work(writer)
            else:
                reply = idempotency.once(tx, writer.project.id, self.retry, lambda: work(writer))
            if gated and not skip_quota:
                quota.enforce(tx, writer.project)
            return reply

        return await self.runtime.db.write(run, self.project)

    def showed(self, shown: Iterable[Shown]) -> None:
        """Record in the background that the caller's session knows these versions, so it is told of corrections."""
        self._note(lambda memories: receipts.note_shown(memories, shown))

    def gave(self, given: Iterable[Delivery], when: AsOf | None = None) -> None:
        """Like `showed`, and also log them for `why`. Reads of the past are not recorded."""

        def note(memories: Memories) -> None:
            sessions.note_active(memories)
            receipts.note_shown(memories, [(each.uid, each.version) for each in listed if each.uid])
            deliveries.record(memories, listed)

        if self.caller.session and not (when and (when.as_of or when.known_at)) and (listed := list(given)):
            self._note(note)

    def _note(self, note: Callable[[Memories], None]) -> None:
        if self.caller.session:
            self.runtime.write_later(lambda tx: note(Memories(tx, projects.find(tx, self.project), self.caller)))

    async def finish_jobs(self) -> None:
        """When a command runs directly on the database, there is no worker, so run the project's due jobs here."""
        if not self.runtime.in_background:
            project_id = await self.read(lambda memories: memories.project.id, gated=False)
            while await self.runtime.worker.step(project_id):
                pass
