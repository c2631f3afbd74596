"""The Python client. A call is one generator of requests and pauses, which either client drives in its own way."""

import asyncio
import os
import random
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator, Mapping
from functools import cached_property
from typing import Any, ParamSpec, Self, TypeVar

import httpx2

from sidecar.client.binding import Asynchronous, Synchronous
from sidecar.client.failures import no_answer
from sidecar.client.local_server import POLL_SECONDS, START_SECONDS, wake
from sidecar.client.methods import Methods
from sidecar.client.resolver import NO_PROJECT, choose_project, find_server
from sidecar.client.routes import Route
from sidecar.client.transport import AsyncTransport, Transport
from sidecar.client.variables import Unreadable
from sidecar.errors import Invalid, Problem, RateLimited, Unauthorized, Unavailable
from sidecar.replies import Joined, Page

P = ParamSpec("P")
T = TypeVar("T")

# It yields a request and is sent the outcome, or yields the seconds to wait.
Exchange = Generator[httpx2.Request | float, httpx2.Response | httpx2.HTTPError | None, Any]

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30


class _Base(Methods):
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        project: str | None = None,
        *,
        agent: str | None = None,
        session: str | None = None,
        branch: str | None = None,
        commit: str | None = None,
        timeout: float = 120,
        retries: int = 3,
    ) -> None:
        """`url`, `key` and `project` default as for the command: to the environment, then to what was installed."""
        try:
            self._target = find_server(url, key, project, or_local=True)
        except Unreadable as error:
            raise Invalid(str(error)) from None
        self.url, key = self._target.url.value or "", self._target.key.value or ""
        if not self.url.startswith(("http://", "https://")):
            raise Invalid(f"url: must be an address like http://127.0.0.1:8422, but {self._target.url.source} is not")
        if not (key.isascii() and key.replace("_", "").isalnum()):
            raise Unauthorized(
                f"AGENTMEM_API_KEY must hold a key for {self.url}, which {self._target.url.source} names"
            )
        self._project, self._folder = self._target.named_project.value, os.getcwd()
        claims = {"X-Agent": agent, "X-Session": session, "X-Branch": branch, "X-Commit": commit}
        self._headers = {name: value.strip() for name, value in claims.items() if value}
        for name, value in self._headers.items():
            if not value.isprintable():
                raise Invalid(f"{name[2:].lower()}: must not hold control characters")
        self._headers["Authorization"] = f"Bearer {key}"
        self._timeout = httpx2.Timeout(timeout, connect=min(timeout, 5)).as_dict()
        self._retries = retries

    def _find_project(self) -> Exchange:
        if not self._project:
            target = self._target
            if target.covered is None:
                identity = yield from self._exchange(Methods.whoami.route, {})
                target = target._replace(covered=identity["projects"])
            self._project = choose_project(target, self._folder, or_only=True).value
        if not self._project:
            raise Invalid(NO_PROJECT)
        return self._project

    def _exchange(self, route: Route, arguments: Mapping[str, Any]) -> Exchange:
        arguments = {name: value for name, value in arguments.items() if value is not None}
        headers = self._headers | {"Content-Type": "application/x-ndjson" if route.stream else "application/json"}
        if token := arguments.pop("idempotency_key", None) or (route.changes_data and self._retries and uuid.uuid4()):
            headers["Idempotency-Key"] = str(token)
        project = (yield from self._find_project()) if "{project}" in route.path else ""
        path, query, body = route.request(project, arguments)
        try:
            request = httpx2.Request(
                route.method,
                self.url + path,
                params=query,
                content=body,
                headers={name.encode(): value.encode(errors="replace") for name, value in headers.items()},
                extensions={"timeout": self._timeout},
            )
        except httpx2.InvalidURL as error:
            raise Invalid(f"url: {error}") from None
        attempt = 0
        while True:
            outcome = yield request
            deadline = time.monotonic() + START_SECONDS
            while isinstance(outcome, httpx2.ConnectError) and time.monotonic() < deadline and wake(self.url):
                yield POLL_SECONDS
                outcome = yield request
            try:
                return self._reply(route, outcome)
            except (Unavailable, RateLimited) as problem:
                # An import is streamed and has no idempotency key, so it is sent again only if it never arrived.
                may_repeat = route.stream != "in" or isinstance(outcome, httpx2.ConnectError)
                if attempt >= self._retries or not may_repeat or (problem.retry_after or 0) > _LONGEST_PAUSE:
                    raise
                yield _pause(problem, attempt)
            attempt += 1

    def _reply(self, route: Route, outcome: httpx2.Response | httpx2.HTTPError | None) -> Any:
        if not isinstance(outcome, httpx2.Response):
            advice = "start the server (`agentmem up` runs one on this machine), or correct AGENTMEM_URL"
            raise Unavailable(f"{no_answer(self.url, outcome or '')}; {advice}")
        return route.reply(self.url, outcome)


def _pause(problem: Problem, attempt: int) -> float:
    """Random in part, so that clients which failed together do not all come back together."""
    return float(problem.retry_after or min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE)) * random.uniform(1, 1.5)


class Client(_Base, Synchronous):
    """Calls a server, with one method for each operation. Threads may share it."""

    @cached_property
    def _http(self) -> httpx2.Client:
        return httpx2.Client(transport=Transport())

    def _drive(self, exchange: Exchange) -> Any:
        outcome: httpx2.Response | httpx2.HTTPError | None = None
        while True:
            try:
                step = exchange.send(outcome)
            except StopIteration as finished:
                return finished.value
            if isinstance(step, float):
                time.sleep(step)
                continue
            try:
                outcome = self._http.send(step)
            except httpx2.HTTPError as error:
                outcome = error

    def send(self, route: Route, arguments: Mapping[str, Any]) -> Any:
        return self._drive(self._exchange(route, arguments))

    def find_project(self) -> str:
        """The project that calls go to. Finding it may take a request."""
        return str(self._drive(self._find_project()))

    def paginate(self, method: Callable[P, Page[T]], /, *args: P.args, **arguments: P.kwargs) -> Iterator[T]:
        """Every item of a list, fetched a page at a time: `client.paginate(client.recall, type="events")`."""
        while True:
            yield from (page := method(*args, **arguments))
            if not page.next_cursor:
                return
            arguments["cursor"] = page.next_cursor

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base, Asynchronous):
    """Like `Client`, with methods to await."""

    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=AsyncTransport())

    async def _drive(self, exchange: Exchange) -> Any:
        outcome: httpx2.Response | httpx2.HTTPError | None = None
        while True:
            try:
                step = exchange.send(outcome)
            except StopIteration as finished:
                return finished.value
            if isinstance(step, float):
                await asyncio.sleep(step)
                continue
            try:
                outcome = await self._http.send(step)
            except httpx2.HTTPError as error:
                outcome = error

    async def send(self, route: Route, arguments: Mapping[str, Any]) -> Any:
        return await self._drive(self._exchange(route, arguments))

    async def find_project(self) -> str:
        return str(await self._drive(self._find_project()))

    async def paginate(
        self, method: Callable[P, Awaitable[Page[T]]], /, *args: P.args, **arguments: P.kwargs
    ) -> AsyncIterator[T]:
        while True:
            for item in (page := await method(*args, **arguments)):
                yield item
            if not page.next_cursor:
                return
            arguments["cursor"] = page.next_cursor

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def redeem(url: str, token: str, key: str | None) -> Joined:
    """Exchange an invitation's token for a key or, if `key` is the same person's, add its projects to that."""
    headers = {"X-Invitation": token} | ({"Authorization": f"Bearer {key}"} if key else {})
    try:
        with httpx2.Client(transport=Transport(), timeout=30) as http:
            joined: Joined = Route("POST", "/join").reply(url, http.post(f"{url}/join", headers=headers))
    except httpx2.HTTPError as error:
        raise Unavailable(str(no_answer(url, error))) from None
    return joined
