"""The kinds of entry that `install` puts in a host's settings. Each has an `add` and a `remove` method."""

import re
from dataclasses import dataclass
from typing import Any, Protocol

from sidecar.hosts.install import jsonc, toml, yml

_EDITORS: dict[str, Any] = {".json": jsonc, ".jsonc": jsonc, ".toml": toml, ".yaml": yml}
_OUR_HOOK = re.compile(r"""(\bagentmem(\.exe)?['"]?| -m sidecar) hook [a-z]""", re.IGNORECASE)

Place = tuple[Any, ...]


class Document:
    """A settings file's text. Raises ValueError if it cannot be read, or is not shaped as its host expects."""

    def __init__(self, text: str, suffix: str) -> None:
        self.text = text
        self._editor = _EDITORS[suffix]
        self.data = self._editor.parse(text)

    def get(self, place: Place) -> Any:
        value = self.data
        for depth, key in enumerate(place):
            if value is None:
                break
            if isinstance(value, list) and isinstance(key, int):
                value = next(iter(value[key:]), None)
            elif isinstance(value, dict) and isinstance(key, str):
                value = value.get(key)
            else:
                raise ValueError(f"unexpected value at {'.'.join(map(str, place[:depth])) or 'the top level'}")
        return value

    def items(self, place: Place) -> list[Any]:
        self.get((*place, 0))
        return self.get(place) or []

    def put(self, place: Place, value: Any) -> None:
        if self.get(place) == value:
            return
        while place[1:] and self.get(place[:-1]) is None:
            place, value = place[:-1], [value] if isinstance(place[-1], int) else {place[-1]: value}
        self._become(self._editor.put(self.text, place, value))

    def drop(self, place: Place) -> None:
        """Removes a value, and the containers that this leaves empty."""
        if self.get(place) is None:
            return
        self._become(self._editor.drop(self.text, place))
        while (place := place[:-1]) and not self.get(place):
            if place[-1] in (self.get(place[:-1]) or ()):
                self._become(self._editor.drop(self.text, place))

    def _become(self, text: str) -> None:
        self.data, self.text = self._editor.parse(text), text


class Entry(Protocol):
    def add(self, document: Document) -> None: ...
    def remove(self, document: Document) -> None: ...


@dataclass(frozen=True)
class Named:
    """A mapping under our own name. What the user added to it stays, unless it points at another server."""

    place: Place
    fields: dict[str, Any]

    def add(self, document: Document) -> None:
        if any(document.get((*self.place, name)) for name in ("url", "serverUrl", "httpUrl")):
            document.drop(self.place)
        for name, value in self.fields.items():
            document.put((*self.place, name), value)

    def remove(self, document: Document) -> None:
        document.drop(self.place)


@dataclass(frozen=True)
class Slot:
    """The setting that selects a host's one memory plugin. If it names another plugin, it is not replaced."""

    place: Place

    def add(self, document: Document) -> None:
        if (holder := document.get(self.place)) and holder != "agentmem":
            raise ValueError(f"{'.'.join(self.place)} is {holder!r}, and only one is allowed: remove that setting")
        document.put(self.place, "agentmem")

    def remove(self, document: Document) -> None:
        if document.get(self.place) == "agentmem":
            document.drop(self.place)


@dataclass(frozen=True)
class Version:
    """The format's version, which other hooks in the file need too."""

    def add(self, document: Document) -> None:
        document.put(("version",), document.get(("version",)) or 1)

    def remove(self, document: Document) -> None:
        if list(document.data) == ["version"]:
            document.drop(("version",))


@dataclass(frozen=True)
class Listed:
    """An item of a shared list. An `optional` list is never created: a new allow-list would block other plugins."""

    place: Place
    value: str
    optional: bool = False

    def add(self, document: Document) -> None:
        items = document.items(self.place)
        if self.value not in items and (items or not self.optional):
            document.put((*self.place, len(items)), self.value)

    def remove(self, document: Document) -> None:
        items = document.items(self.place)
        if self.value in items and not (self.optional and len(items) == 1):
            document.drop((*self.place, items.index(self.value)))


@dataclass(frozen=True)
class Hook:
    """A handler in an event's list. Ours is recognised by its command, even if the program has since moved."""

    place: Place
    handler: dict[str, Any]
    group: dict[str, Any] | None = None  # for hosts that nest handlers: the fields beside `hooks`

    def _ours(self, document: Document) -> list[Place]:
        found: list[Place] = []
        for index, item in enumerate(document.items(self.place)):
            inner = item.get("hooks") if isinstance(item, dict) else None
            ours = [n for n, handler in enumerate(inner if isinstance(inner, list) else []) if _is_ours(handler)]
            if _is_ours(item) or (inner and len(ours) == len(inner)):
                found.append((*self.place, index))
            else:
                found += [(*self.place, index, "hooks", n) for n in ours]
        return found

    def add(self, document: Document) -> None:
        first, *copies = self._ours(document) or [(*self.place, len(document.items(self.place)))]
        for place in reversed(copies):
            document.drop(place)
        bare = self.group is None or len(first) > len(self.place) + 1
        document.put(first, self.handler if bare else {**(self.group or {}), "hooks": [self.handler]})

    def remove(self, document: Document) -> None:
        for place in reversed(self._ours(document)):
            document.drop(place)


def _is_ours(handler: Any) -> bool:
    return isinstance(handler, dict) and bool(_OUR_HOOK.search(str(handler.get("command"))))
