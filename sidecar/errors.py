"""Every failure that a caller is meant to read. The message names the field or the remedy."""

from typing import Any


class Problem(Exception):
    status = 500
    code = "internal"

    def __init__(self, message: str, *, retry_after: int | None = None, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.retry_after = retry_after
        self.details = details

    def body(self) -> dict[str, Any]:
        return {"error": {"code": self.code, "message": self.message, **self.details}}

    def within(self, place: str) -> "Problem":
        """The same problem, located inside a larger input such as one item of a batch."""
        return type(self)(f"{place}: {self.message}", retry_after=self.retry_after, **self.details)


class Invalid(Problem):
    status, code = 400, "invalid"


class Unauthorized(Problem):
    status, code = 401, "unauthorized"


class Forbidden(Problem):
    status, code = 403, "forbidden"


class GateClosed(Forbidden):
    code = "gate_closed"


class NeedsReview(Forbidden):
    code = "needs_review"


class OverQuota(Forbidden):
    code = "over_quota"


class NotFound(Problem):
    status, code = 404, "not_found"


class WrongMethod(Problem):
    status, code = 405, "method_not_allowed"


class TooSlow(Problem):
    status, code = 408, "timeout"


class Conflict(Problem):
    status, code = 409, "conflict"


class TooLarge(Problem):
    status, code = 413, "too_large"


class RateLimited(Problem):
    status, code = 429, "rate_limited"


class Unavailable(Problem):
    status, code = 503, "unavailable"


class DiskFull(Problem):
    status, code = 507, "storage_full"


def quoted(value: object) -> str:
    """A caller's value, short enough to repeat in a message."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
