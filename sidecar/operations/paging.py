"""Paging for lists that are short enough to be counted, and read from an offset."""

from collections.abc import Iterable
from typing import Annotated, TypeVar

from pydantic import Field

from sidecar.memory.inputs import Input, Limit
from sidecar.replies import Page

T = TypeVar("T")


class Paged(Input):
    limit: Limit = 50
    cursor: Annotated[str, Field(pattern="^[0-9]{1,9}$")] | None = Field(None, description="From the page before.")

    @property
    def offset(self) -> int:
        return int(self.cursor or 0)

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.limit)

    def page(self, items: Iterable[T], total: int) -> Page[T]:
        page = Page(items)
        page.total = total
        page.next_cursor = str(self.span.stop) if self.span.stop < total else None
        return page
