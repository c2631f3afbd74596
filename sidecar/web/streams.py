"""JSON Lines over REST, passed to and from an operation a page at a time, so that memory use stays constant."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse

from sidecar import limits
from sidecar.errors import Invalid, Problem, TooLarge, TooSlow
from sidecar.fairness import collected
from sidecar.files import LineDecoder
from sidecar.operations.transfer import MOST_LISTED
from sidecar.replies import Page
from sidecar.text.values import Json, clean, dumps, loads
from sidecar.web.bodies import Bodies
from sidecar.web.http import json_response

Invoke = Callable[..., Awaitable[Any]]

JSON_LINES = "application/x-ndjson"
_PAGE_LINES = 200
_PAGE_BYTES = 2**20


async def _as_text(page: Page[Json], tenant: str) -> tuple[str, str | None]:
    return "".join(await collected((dumps(line) + "\n" for line in page), tenant)), page.next_cursor


async def send(invoke: Invoke, arguments: Json) -> Response:
    # Fetch the first page before the reply starts, while an error can still set the HTTP status.
    first, cursor = await invoke(arguments, render=_as_text)
    if "limit" in arguments:
        return Response(first, 200, {"X-Next-Cursor": cursor} if cursor else {}, JSON_LINES)

    async def pages(text: str, cursor: str | None) -> AsyncIterator[str]:
        yield text
        while cursor:
            text, cursor = await invoke(arguments | {"cursor": cursor}, render=_as_text)
            yield text

    return StreamingResponse(pages(first, cursor), media_type=JSON_LINES)


async def receive(invoke: Invoke, request: Request, bodies: Bodies) -> Response:
    total: Json = await invoke({"lines": []})  # checks the caller's rights before the body is read
    with ExitStack() as held:
        await bodies.wait_for_room(request, held)
        async for numbers, lines, faults in _pages(_lines(request, bodies.seconds)):
            try:
                reply = await invoke({"lines": lines})
            except Problem as problem:  # such as a quota, after earlier pages went in
                done = total["added"] + total["updated"]
                raise (problem.within(f"{done} lines were imported, but not the rest") if done else problem) from None
            faults += [{"line": numbers[each["line"] - 1], "message": each["message"]} for each in reply["errors"]]
            reply |= {"failed": reply["failed"] + len(faults) - len(reply["errors"]), "errors": faults}
            total = {name: total[name] + reply[name] for name in total}
            total["errors"] = sorted(total["errors"], key=lambda each: each["line"])[:MOST_LISTED]
            total["renamed"] = total["renamed"][: limits.ITEMS]
    if total["failed"] and not total["added"] + total["updated"] + total["unchanged"]:
        raise Invalid("nothing was imported; line {line}: {message}".format_map(total["errors"][0]), **total)
    return json_response(total)


async def _pages(lines: AsyncIterator[str]) -> AsyncIterator[tuple[list[int], list[Any], list[Json]]]:
    """Line numbers, their values, and the lines that could not be read."""
    page: tuple[list[int], list[Any], list[Json]] = [], [], []
    number = size = 0
    async for text in lines:
        number, size = number + 1, size + len(text.encode())
        try:
            if text:
                page[1].append(clean(loads(text, "line"), "line"))
                page[0].append(number)
        except Problem as problem:
            page[2].append({"line": number, "message": problem.message.removeprefix("line: ")})
        if size > _PAGE_BYTES or len(page[0]) + len(page[2]) == _PAGE_LINES:
            yield page
            page, size = ([], [], []), 0
    yield page


async def _lines(request: Request, seconds: float) -> AsyncIterator[str]:
    decoder, chunks, final = LineDecoder(limits.BODY_BYTES), request.stream(), False
    while not final:
        chunk = await _next(chunks, seconds)
        final = chunk is None
        for line in decoder.feed(chunk or b"", final=final):
            if line is None:
                raise TooLarge("a line is over 8 MiB; lines before it may have been imported")
            yield line


async def _next(chunks: AsyncIterator[bytes], seconds: float) -> bytes | None:
    try:
        async with asyncio.timeout(seconds):
            return await anext(chunks, None)
    except (TimeoutError, ClientDisconnect):
        raise TooSlow("the upload stopped; what had arrived may have been imported, so send it again") from None
