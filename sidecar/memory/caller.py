"""The caller's identity, and the scopes that it may see."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

from sidecar.text.values import dumps

# Each may do all that those before it may. `metrics` reads /metrics, and no operation takes it.
Role = Literal["metrics", "read", "write", "admin"]
Visibility = Literal["shared", "agent", "session", "owner"]

_ROLES, _VISIBILITIES = get_args(Role), get_args(Visibility)

EVERY_PROJECT = "*"
SHARED = ""


@lru_cache(maxsize=1024)
def scope_of(visibility: str, owner: str, agent: str | None, session: str | None) -> str:
    """The scope string for a visibility.

    Every private scope includes the owner, which comes from the API key. So claiming someone else's agent or session
    name gives no access to their memories.
    """
    if visibility == "shared":
        return SHARED
    return dumps([visibility, owner, {"agent": agent, "session": session}.get(visibility) or ""])


@dataclass(frozen=True, slots=True)
class Caller:
    key_id: str
    owner: str
    role: Role
    projects: tuple[str, ...]
    key_agent: str | None = None
    claimed_agent: str | None = None
    session: str | None = None
    subagent: str = ""
    branch: str | None = None
    commit: str | None = None
    is_grant: bool = False  # a program that the key's owner has signed in with OAuth
    more_scopes: tuple[str, ...] = ()  # in the console: the owner's private scopes of every agent and session

    @property
    def agent(self) -> str | None:
        return self.key_agent or self.claimed_agent

    @property
    def scopes(self) -> tuple[str, ...]:
        return *(scope_of(each, self.owner, self.agent, self.session) for each in _VISIBILITIES), *self.more_scopes

    def covers(self, project: str) -> bool:
        return EVERY_PROJECT in self.projects or project in self.projects

    def has_role(self, role: Role) -> bool:
        return _ROLES.index(self.role) >= _ROLES.index(role)


# A user-chosen owner cannot contain a colon, so no API key can impersonate these two.
LOCAL = Caller(key_id="local", owner="local:cli", role="admin", projects=(EVERY_PROJECT,))
WORKER = Caller(key_id="worker", owner="server:worker", role="admin", projects=(EVERY_PROJECT,))
