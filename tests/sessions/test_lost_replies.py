"""A hook gives up on a slow server. What it would have been given must come with the session's next event."""

import json
import socket
import sqlite3
from contextlib import closing

import pytest
from support.people import PHONE_RULE, UPLOAD_TASK, UPLOADS, Person
from support.replies import eventually
from support.samples import fresh_name

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def team(new_server):
    api = new_server().start().client()
    return Person(api, "Ada"), Person(api, "Bob")


def give_up(person, kind, **event):
    """Sends an event, and hangs up while the server is kept from answering."""
    api, server, request_id = person.api, person.api.server, fresh_name()
    body = json.dumps({"events": [{"kind": kind, **person.place, **event}], "inject": True})
    headers = api.headers | {"Host": "test", "Content-Length": len(body), "X-Request-Id": request_id}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with closing(sqlite3.connect(server.db_path, timeout=30, isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            connection.sendall(f"POST /v1/projects/{api.project}/observe HTTP/1.1\r\n{head}\r\n{body}".encode())
        api.state()  # by its reply, the server has seen the other connection close
    eventually(lambda: request_id in server.log(), "the server to finish the request")


def test_the_briefing_and_the_task_come_with_the_next_event_and_then_no_more(team):
    ada, bob = team
    ada.session(*PHONE_RULE)
    ada.session(*UPLOADS)
    bob.api = bob.api.using(session=fresh_name())
    give_up(bob, "start", source="startup")
    give_up(bob, "prompt", text=UPLOAD_TASK)
    given = bob.fire("tool")
    assert "we never log phone numbers" in given
    assert "exactly 8 MB" in given
    assert bob.fire("tool") == ""


def test_a_correction_is_not_lost(team):
    ada, bob = team
    stored = ada.api.store(title="Backup", content="The nightly backup goes to the Oslo bucket")
    assert "Oslo" in bob.ask("Where does the nightly backup go?")
    ada.api.update(stored["uid"], content="The nightly backup goes to the Lima bucket")
    give_up(bob, "tool")
    assert "Lima" in bob.fire("tool")


def test_the_speaker_is_still_told_what_was_shared(team):
    ada, _ = team
    ada.session(*UPLOADS)
    give_up(ada, "tool", notify=True)
    ada.fire("tool", notify=True)
    (line,) = ada.told
    assert "shared a note with your team" in line
