"""Random writes by several agents in several projects, checked against lists of versions."""

from collections import defaultdict

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from support.replies import refused
from support.samples import fresh_name, moment

AGENTS = ("ada", "bob")
projects, agents, sessions = st.sampled_from([0, 1]), st.sampled_from(AGENTS), st.sampled_from(["s1", "s2"])
names = st.sampled_from(["fact", "event", "private"])


class Machine(RuleBasedStateMachine):
    def __init__(self, clients):
        super().__init__()
        self.clients, self.projects = clients, [fresh_name(), fresh_name()]
        self.versions = defaultdict(list)  # place -> [(author, content or None if forgotten)]
        self.past = [(moment(), {})]

    def client(self, project, agent, session=None):
        return self.clients[agent].using(project=self.projects[project], session=session)

    def history(self, project, agent, name):
        return self.versions[project, agent if name == "private" else None, name]

    def present(self):
        return {place: each[-1][1] for place, each in self.versions.items() if each and each[-1][1]}

    def check(self, project, agent, state, **when):
        client = self.client(project, agent)
        expected = {name: text for (p, who, name), text in state.items() if p == project and who in (None, agent)}
        found = client.recall_at(["events", "facts"], **when)
        assert sorted((each["id"], each["content"]) for each in found) == sorted(expected.items())
        if when:
            assert sorted(hit["id"] for hit in client.search("walrus", min_relevance=0, **when)) == sorted(expected)

    @rule(project=projects, agent=agents, session=sessions, name=names)
    def store(self, project, agent, session, name):
        client, text = self.client(project, agent, session), f"walrus {len(self.past)}"
        if name == "fact":
            client.store("fact", id=name, key=name, content=text)
        else:
            client.store(id=name, content=text, visibility="agent" if name == "private" else "shared")
        self.history(project, agent, name).append(((agent, session), text))

    @rule(project=projects, agent=agents, session=sessions, name=names, forget=st.booleans())
    def update_or_forget(self, project, agent, session, name, forget):
        client, history = self.client(project, agent, session), self.history(project, agent, name)
        text = None if forget else f"walrus {len(self.past)}"
        if not history or history[-1][1] is None:
            refused(client.memory("PATCH", name, {"content": "too late"}), 404)
            return
        client.forget(name) if forget else client.update(name, content=text)
        history.append(((agent, session), text))

    @rule(project=projects, agent=agents, session=sessions)
    def undo(self, project, agent, session):
        author = agent, session
        mine = [each for place, each in self.versions.items() if place[0] == project and author in dict(each)]
        if mine:
            self.client(project, agent).undo(session=session)
        for history in mine:
            if history[-1][0] == author:
                history.append((None, next((text for by, text in reversed(history) if by != author), None)))

    @rule(project=projects, agent=agents, step=st.integers(0, 99), clock=st.sampled_from(["as_of", "known_at"]))
    def look_back(self, project, agent, step, clock):
        when, state = self.past[-1 - step % len(self.past)]
        self.check(project, agent, state, **{clock: when})

    @invariant()
    def agrees(self):
        state = self.present()
        if state != self.past[-1][1]:
            self.compare(state)
        self.past.append((moment(), state))

    def compare(self, state):
        for project in (0, 1):
            for agent in AGENTS:
                self.check(project, agent, state)

    def teardown(self):
        self.compare(self.present())


@pytest.mark.slow
def test_the_server_agrees_with_the_model(plain_server):
    clients = {agent: plain_server.client().using(key=plain_server.key("*", agent=agent)) for agent in AGENTS}
    limits = settings(
        max_examples=12, stateful_step_count=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(seed(4)(lambda: Machine(clients)), settings=limits)
