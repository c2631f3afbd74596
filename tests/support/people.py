"""A person at work with their agent, as the server sees their hooks."""

from support.client import Client
from support.replies import ok
from support.samples import fresh_name


def observe(client, kind, inject=True, **event):
    return ok(client.post("observe", {"events": [{"kind": kind, **event}], "inject": inject}))


class Person:
    def __init__(self, api: Client, name: str, **key_fields: str) -> None:
        self.api = api.server.client(api.project, owner=name, **key_fields).using(agent="claude-code")
        self.place = {"repository": "team-shop", "branch": "main"}
        self.told: list[str] = []

    def fire(self, kind: str, **event: object) -> str:
        """What the agent is given in answer."""
        body = {"events": [{"kind": kind, "id": fresh_name(), **self.place, **event}]}
        reply = ok(self.api.post("observe", body | {"inject": kind not in ("reply", "end", "compact")}))
        self.told += filter(None, [reply["message"]])
        return reply["text"]

    def start(self, **changes: str) -> str:
        """Begins a new session, and returns its briefing."""
        self.api = self.api.using(session=fresh_name(), **changes)
        return self.fire("start", source="startup")

    def talk(self, *turns: str) -> None:
        """Prompts and replies by turns, after which learning catches up."""
        for place, text in enumerate(turns):
            self.fire("reply" if place % 2 else "prompt", text=text)
        self.api.settle()

    def session(self, *turns: str) -> None:
        """A new session, which is left running."""
        self.start()
        self.talk(*turns)

    def end(self) -> None:
        self.fire("end")
        self.api.settle()

    def ask(self, prompt: str) -> str:
        """What the first prompt of a new session is given, beyond the briefing."""
        self.start()
        return self.fire("prompt", text=prompt)

    def notes(self, **filters: object) -> list[dict]:
        return self.api.recall(type="decision", origin="derived", **filters)

    def rules(self, **filters: object) -> list[dict]:
        return self.api.recall("principles", **filters)

    def everything(self) -> str:
        """All that this person can read."""
        return str([self.api.export_lines(), self.api.inbox(), self.api.jobs()])


# A decision that takes a correction to reach, and that the agent never recaps.
UPLOADS = (
    "Customers say that large video uploads fail halfway. Can you look at the uploader?",
    "The uploader sends each file in one request. Shall I split it into chunks of 100 MB?",
    "No, make the chunks exactly 8 MB, because the CDN drops bodies over 10 MB. Retry each chunk at most 3 times.",
)
UPLOAD_TASK = "Add resumable uploads for large video files to the uploader"
PHONE_RULE = (
    "Fix the crash in the signup form",
    "Fixed. I also added a debug line with the phone number.",
    "take that out, we never log phone numbers anywhere in this codebase.",
    "Removed it.",
)
