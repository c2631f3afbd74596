"""A made-up team's work, which puts something on every page of the console."""

from support.client import Client
from support.people import PHONE_RULE, UPLOAD_TASK, UPLOADS, Person
from support.replies import ok
from support.samples import ago

_RULES = {
    "Whole cents": "Prices are whole cents in an integer column, because floats lost a cent on refunds.",
    "Safe migrations": "Add a column first and drop the old one a release later, since two releases serve at once.",
}
_PAYMENTS = (
    "Some customers were charged twice when the payment webhook was sent again. Can you fix that?",
    "The handler does not check for repeats. Shall I keep the ids of the events in Redis?",
    "No, put a unique index on payments.event_id instead, because Redis is emptied at every deploy.",
)


def team(api: Client) -> dict[str, dict[str, str]]:
    """Fills the project, and returns each page's address parameters. `api` is Ada's, who is an admin."""
    bob, chen = Person(api, "Bob"), Person(api, "Chen")
    bob.session(*UPLOADS)
    bob.end()
    bob.session(*PHONE_RULE)
    chen.api, chen.place["branch"] = chen.api.using(agent="codex"), "fix/double-charge"
    chen.session(*_PAYMENTS)
    for name, rule in _RULES.items():
        api.store("principle", name=name, content=rule)
    ok(api.post("remember", {"text": "We never deploy on Fridays, because nobody is on call.", "pinned": True}))
    api.store("fact", key="python", content="The services run on Python 3.12.")
    api.store("fact", key="region", content="Production moves to eu-west-1.", effective_at=ago(days=-30))
    api.store("fact", content="The API listens on port 8080")
    bob.api.store("fact", content="The API listens on port 9090")
    steps = "1. Tag the commit.\n2. Wait for the canary to stay green for ten minutes.\n3. Run make promote."
    api.store("skill", name="release", trigger="Releasing the shop", content=steps, status="enabled")
    api.set_state("Resumable uploads are next. The double charge is fixed on fix/double-charge.")
    text = "Thumbnails are made by the worker, at most {} px wide, since the web process ran out of memory."
    about = {"title": "Thumbnails are made by the worker", "files": ["shop/uploader.py"], "timestamp": ago(days=6)}
    uid = api.store(content=text.format(640), **about)["uid"]
    api.settle()
    chen.ask(UPLOAD_TASK)
    chen.api.update(uid, content=text.format(1280))
    api.run("review")
    api.run("digest", date=ago()[:10])
    return {
        "memory": {"id": uid},
        "preview": {"prompt": UPLOAD_TASK, "file": "shop/uploader.py", "expected": "payments.event_id"},
        "session": {"id": chen.api.session, "owner": "Chen", "private": "yes"},
        "lab": {"q": "large video uploads"},
    }
