"""The costly part of a write, redacting and analysing its texts, which can be done ahead of its transaction."""

from collections.abc import Iterable

from sidecar.text.redaction import redact
from sidecar.text.terms import terms

# A text's redacted form if that differs, the kinds of secret found, and the terms of what is left.
Result = tuple[str | None, list[str], str]


def analyse(text: str) -> Result:
    redacted, kinds = redact(text)
    return None if redacted == text else redacted, kinds, " ".join(terms(redacted))


class Analysis:
    """A cache of precomputed results. Any text that is not in it is analysed on demand."""

    def __init__(self, results: Iterable[tuple[str, Result]] = ()) -> None:
        self._redacted: dict[str, tuple[str, list[str]]] = {}
        self._terms: dict[str, str] = {}
        for text, (changed, kinds, found) in results:
            redacted = text if changed is None else changed
            self._redacted[text], self._terms[redacted] = (redacted, kinds), found

    def redact(self, text: str) -> tuple[str, list[str]]:
        return self._redacted.get(text) or redact(text)

    def terms(self, *texts: str) -> str:
        """Joined by spaces."""
        found = (self._terms[text] if text in self._terms else " ".join(terms(text)) for text in texts)
        return " ".join(filter(None, found))


AS_NEEDED = Analysis()
