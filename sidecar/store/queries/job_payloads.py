"""The payload of each kind of job. It is stored as JSON, and a job that an older version queued must still run."""

from typing import NotRequired, TypedDict

from sidecar.memory.caller import Visibility
from sidecar.text.values import Json


class OfPeriod(TypedDict):
    """For `digest` and `summarize`."""

    period: str


class OfSession(TypedDict):
    """For `summarize` and `learn`."""

    session: str
    owner: str
    asked: NotRequired[bool]  # its owner asked that the whole session be learned from


class OfMemory(TypedDict):
    """For `link`."""

    uid: str


class OfText(TypedDict):
    """For `curate`."""

    text: str
    caller: Json  # the fields of the Caller in whose name the results are stored
    dry_run: NotRequired[bool]
    visibility: NotRequired[Visibility]


class OfSubject(TypedDict, total=False):
    """For `profile`. With neither field, the subject is the project."""

    agent: str
    person: str


class OfLessons(TypedDict, total=False):
    """For `consolidate`."""

    again: list[str]  # the uids of memories to examine, although they are not new
    # Set when all that is left is for the LLM to word a principle for each cluster of lessons.
    clusters: list[list[str]]
    result: Json


Payload = OfLessons | OfPeriod | OfSession | OfMemory | OfText | OfSubject
