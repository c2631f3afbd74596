"""A settings file as text and as data, edited one value at a time."""

from typing import Any

from sidecar.hosts.install import jsonc, toml, yml

_EDITORS: dict[str, Any] = {".json": jsonc, ".jsonc": jsonc, ".toml": toml, ".yaml": yml}
MISSING: Any = object()

Place = tuple[Any, ...]


class Document:
    """Raises ValueError if the text cannot be read, or is not shaped as its host expects.

    `before` is the file's text before we were installed, which tells the user's empty containers from ours.
    """

    def __init__(self, text: str, suffix: str, before: str = "") -> None:
        self.text = text
        self.edited = False
        self.notes: list[str] = []  # for the user, about their own edits
        self._editor = _EDITORS[suffix]
        self.data = self._editor.parse(text)
        self._before = self._editor.parse(before)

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
                raise ValueError(f"unexpected value at {dotted(place[:depth]) or 'the top level'}")
        return value

    def original(self, place: Place) -> Any:
        """The value before we were installed, or MISSING. Items of lists move, so they are always MISSING."""
        value = self._before
        for key in place:
            value = value.get(key, MISSING) if isinstance(value, dict) else MISSING
        return value

    def items(self, place: Place) -> list[Any]:
        self.get((*place, 0))
        return self.get(place) or []

    def put(self, place: Place, value: Any) -> None:
        if self.get(place) == value:
            return
        while place[1:] and self.get(place[:-1]) is None:
            place, value = place[:-1], [value] if isinstance(place[-1], int) else {place[-1]: value}
        self._edit(place, value)

    def drop(self, place: Place) -> None:
        """Removes a value, and the containers that we made for it if they are now empty."""
        if self.get(place) is None:
            return
        self._edit(place, MISSING)
        while (place := place[:-1]) and not self.get(place):
            if (original := self.original(place)) is not MISSING and not original:
                self.put(place, original)
                return
            parent = self.get(place[:-1])
            if isinstance(parent, list) or place[-1] in (parent or ()):
                self._edit(place, MISSING)

    def _edit(self, place: Place, value: Any) -> None:
        editor = self._editor
        text = editor.drop(self.text, place) if value is MISSING else editor.put(self.text, place, value)
        data = editor.parse(text)
        # For example, a YAML alias would repeat the change somewhere else.
        if _content(data) != _content(_with(self.data, place, value)):
            raise ValueError(f"{dotted(place)} cannot be changed without changing other settings")
        self.data, self.text, self.edited = data, text, True


def dotted(place: Place) -> str:
    return ".".join(map(str, place))


def _with(data: Any, place: Place, value: Any) -> Any:
    key = place[0]
    if place[1:]:
        value = _with(data[key], place[1:], value)
    if isinstance(data, list):
        return [*data[:key], *([] if value is MISSING else [value]), *data[key + 1 :]]
    return {name: each for name, each in (data | {key: value}).items() if each is not MISSING}


def _content(data: Any) -> Any:
    """Data in a form to compare. Empty mappings are left out, since TOML and YAML have no line that keeps them."""
    if isinstance(data, dict):
        return {key: content for key, value in data.items() if (content := _content(value)) is not None} or None
    if isinstance(data, list):
        return [_content(item) for item in data]
    return None if data is None else repr(data)
