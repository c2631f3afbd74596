"""The kinds of entry that `install` puts in a host's settings. Each has an `add` and a `remove` method."""

from dataclasses import dataclass
from typing import Any, Protocol

from sidecar.hosts.install import commands
from sidecar.hosts.install.document import MISSING, Document, Place, dotted

# These say how the bridge is started. Our other fields are defaults, which the user may change.
_ALWAYS_SET = ("type", "command", "args", "AGENTMEM_PROJECT")


class Entry(Protocol):
    def add(self, document: Document) -> None: ...
    def remove(self, document: Document) -> None: ...


@dataclass(frozen=True)
class Named:
    """A mapping under our own name. One that the user pointed at a URL is set aside until `remove`."""

    place: Place
    fields: dict[str, Any]

    def add(self, document: Document) -> None:
        if _has_url(document.get(self.place)):
            document.drop(self.place)
        _merge(document, self.place, self.fields)

    def remove(self, document: Document) -> None:
        if not isinstance(value := document.get(self.place), dict) or not value or _has_url(value):
            return
        if added := [str(name) for name in value if name not in self.fields]:
            document.notes.append(f"removed {dotted(self.place)} with its {', '.join(added)}; the backup has them")
        _restore(document, self.place)


def _has_url(value: Any) -> bool:
    return isinstance(value, dict) and any(value.get(name) for name in ("url", "serverUrl", "httpUrl"))


def _merge(document: Document, place: Place, value: Any) -> None:
    if document.get(place) is None or place[-1] in _ALWAYS_SET:
        document.put(place, value)
    elif isinstance(value, dict):
        for name, inner in value.items():
            _merge(document, (*place, name), inner)


def _restore(document: Document, place: Place) -> None:
    if (original := document.original(place)) is MISSING:
        document.drop(place)
    else:
        document.put(place, original)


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
            _restore(document, self.place)


@dataclass(frozen=True)
class Version:
    """The format's version, which other hooks in the file need too."""

    def add(self, document: Document) -> None:
        document.put(("version",), document.get(("version",)) or 1)

    def remove(self, document: Document) -> None:
        if document.edited and list(document.data) == ["version"] and document.original(("version",)) is MISSING:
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
    """A handler in an event's list. Ours is recognised by its command, even if the program has since moved.

    Once it is there, only our call in its command is kept up to date. The rest is the user's to edit.
    """

    place: Place
    words: list[str]
    line: str  # the words for the host's shell
    fields: dict[str, Any]
    group: dict[str, Any] | None = None  # for hosts that nest handlers: the fields beside `hooks`
    without_shell: bool = False

    @property
    def _command(self) -> dict[str, Any]:
        return {"command": self.words[0], "args": self.words[1:]} if self.without_shell else {"command": self.line}

    def _line(self, handler: dict[str, Any]) -> commands.Line:
        return commands.Line(str(handler.get("command")), self.place[-1])

    def _call(self, handler: dict[str, Any]) -> commands.Call | None:
        """Our call, in a handler that lists its words in `args`."""
        if not isinstance(arguments := handler.get("args"), list):
            return None
        return commands.find([str(word) for word in (handler.get("command"), *arguments)], self.place[-1])

    def _ours(self, document: Document) -> list[Place]:
        places: list[Place] = []
        for index, item in enumerate(document.items(self.place)):
            inner = item.get("hooks") if isinstance(item, dict) else None
            places.append((*self.place, index))
            places += [(*self.place, index, "hooks", n) for n in range(len(inner) if isinstance(inner, list) else 0)]
        handlers = [(place, handler) for place in places if isinstance(handler := document.get(place), dict)]
        return [place for place, handler in handlers if self._call(handler) or self._line(handler).is_ours]

    def _updates(self, handler: dict[str, Any]) -> dict[str, Any]:
        if call := self._call(handler):
            words = [handler["command"], *handler["args"]]
            if call.by_path:
                words[call.start : call.end] = self.words
            return {"command": words[0], "args": words[1:]}
        line = self._line(handler)
        return self._command if line.is_only_ours else {"command": line.calling(self.line)}

    def _group(self, document: Document, place: Place) -> dict[str, Any]:
        group = document.get(place[:-2]) if place[:-1] != self.place else {}
        return {name: value for name, value in group.items() if name != "hooks"}

    def _drop(self, document: Document, place: Place) -> None:
        is_alone_in_group = place[:-1] != self.place and len(document.items(place[:-1])) == 1
        document.drop(place[:-2] if is_alone_in_group else place)

    def add(self, document: Document) -> None:
        if not (places := self._ours(document)):
            handler = {"type": "command", **self._command, **self.fields}
            item = handler if self.group is None else {**self.group, "hooks": [handler]}
            document.put((*self.place, len(document.items(self.place))), item)
        for place in places:
            for name, value in self._updates(document.get(place)).items():
                document.put((*place, name), value)
        found = [(self._group(document, place), document.get(place)) for place in places]
        for index in reversed(range(len(places))):
            if found[index] in found[:index]:  # an exact copy would only fire twice
                self._drop(document, places[index])

    def remove(self, document: Document) -> None:
        for place in reversed(self._ours(document)):
            handler, event = document.get(place), self.place[-1]
            line = self._line(handler)
            if not self._call(handler) and (rest := line.without_ours()):
                document.put((*place, "command"), rest)
                document.notes.append(f"kept your part of the {event} hook: {rest}")
                continue
            is_edited = not (self._call(handler) or line.is_only_ours) or self._group(document, place) != (
                self.group or {}
            )
            if is_edited or any(handler.get(name) != value for name, value in self.fields.items()):
                document.notes.append(f"removed our {event} hook with your edits to it; the backup has them")
            self._drop(document, place)
