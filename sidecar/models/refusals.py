"""Works out why an endpoint refused a call. Its reply may quote the request or the key, so only our words are shown."""

import json
import re
from typing import Any

from sidecar.models.embedder import ModelError

_MOST_CHARS = 2000
# OpenRouter passes the provider's own error on in `metadata.raw`.
_EXPLAINING = ("param", "code", "loc", "msg", "message", "error", "detail", "metadata", "raw")

# Each cause, with the words by which providers report it and the words in which we do. The first that matches is shown.
_CAUSES = {
    "length": (
        r"context.(length|size|window)|prompt is too long|too large to process|input token count",
        "the input is too long for the model",
    ),
    "credit": (r"insufficient_quota|credit balance", "the account has no credit left"),
    "key": (r"valid.api.key|api.key.(not valid|invalid|expired)|incorrect api key", "check its key"),
    "loading": (r"loading model", "the model is still loading"),
    "memory": (r"more system memory|out of memory", "the model does not fit in its memory"),
    "cap": (r"max_(completion_)?tokens", "it refuses the limit on the reply's tokens"),
    "temperature": (r"temperature", "it refuses `temperature`"),
    "role": (
        r"system.role|not support 'system'|developer instruction|roles must alternate",
        "it refuses a system message",
    ),
    "strict": (r"\bstrict\b", "it refuses `response_format`"),
    "format": (r"response_?format|schema|json.(object|mode)|grammar", "it refuses `response_format`"),
    "model": (r"model_not_found|invalid model|model.{0,100}(not found|not exist)", "check the model's name"),
}
_BY_STATUS = {
    **dict.fromkeys((301, 302, 307, 308), "it redirects, so check its URL"),
    401: "check its key",
    402: _CAUSES["credit"][1],
    403: "its key may not use this model",
    404: "check its URL (ending /v1) and model",
    413: _CAUSES["length"][1],
    429: "its rate limit was reached",
}


class Refused(ModelError):
    """The endpoint answered with an error status."""

    def __init__(self, status: int, causes: list[str], retry_after: float | None, route: str) -> None:
        # A rate limit's advice may name `max_tokens`, which was not refused. OpenAI's 429 may mean an empty account.
        is_rate_limit = status == 429 and "credit" not in causes
        hint = _BY_STATUS.get(status) if status in (401, 402, 404) or is_rate_limit or not causes else None
        hint = hint or (_CAUSES[causes[0]][1] if causes else None)
        super().__init__(f"the endpoint answered HTTP {status}{route}" + (f"; {hint}" if hint else ""), retry_after)
        self.status, self.causes = status, causes
        self.is_outage = status in (502, 503, 529) or is_rate_limit
        # After an internal error or a gateway's time-out, the model may have done the work.
        self.is_free = status < 500 or self.is_outage


class Rejected(Refused):
    """The endpoint works, but will not take this request."""


def refusal(status: int, body: str, retry_after: float | None, route: str) -> Refused:
    """`route` names the proxy, if one was used, since the refusal may be its own."""
    said = _explanation(body)[:_MOST_CHARS].lower()
    causes = [name for name, (pattern, _) in _CAUSES.items() if re.search(pattern, said)]
    # Gemini answers 400 to a wrong key, and Anthropic to an empty account. No other request would do better.
    is_about_request = status in (400, 413, 422) and not {"key", "credit"}.intersection(causes)
    return (Rejected if is_about_request else Refused)(status, causes, retry_after, route)


def _explanation(body: str) -> str:
    """The parts of an error that explain it, without any copy of the request, which would name every parameter."""

    def words(value: Any) -> str:
        if isinstance(value, dict):
            value = [value.get(name) for name in _EXPLAINING]
        return " ".join(map(words, value)) if isinstance(value, list) else value if isinstance(value, str) else ""

    try:
        return words(json.loads(body))
    except (ValueError, RecursionError):
        return body
