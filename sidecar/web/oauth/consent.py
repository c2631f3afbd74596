"""What a signed-in person is asked, and the grant that their answer makes."""

import secrets

from mcp.server.auth.provider import AuthorizationParams, construct_redirect_uri
from mcp.shared.auth import InvalidRedirectUriError
from pydantic import Field, ValidationError

from sidecar.dates import time
from sidecar.errors import Conflict, Forbidden, Invalid
from sidecar.memory.caller import LOCAL, Caller, Role
from sidecar.memory.inputs import Input, ProjectName
from sidecar.operations import grants as managing
from sidecar.operations.invoke import covered_project
from sidecar.store.database import Tx
from sidecar.store.queries import grants
from sidecar.store.queries.grants import Grant
from sidecar.text.values import Json
from sidecar.web.oauth.clients import MOST_BYTES, Client, scopes_up_to
from sidecar.web.oauth.provider import Provider

_MOST_GRANTS_A_KEY = 100


class Consent(Input):
    client: str = Field(max_length=MOST_BYTES)
    request: str = Field(max_length=MOST_BYTES)
    allow: bool | None = None  # None only asks what to show
    project: ProjectName | None = None
    role: Role = "read"


async def _checked(provider: Provider, asked: Consent) -> tuple[Client, AuthorizationParams]:
    """Anyone can make a link to the consent page, so its request is checked again."""
    try:
        request = AuthorizationParams.model_validate_json(asked.request)
        if (client := await provider.get_client(asked.client)) and provider.is_ours(request.resource):
            client.validate_redirect_uri(request.redirect_uri)
            return client, request
    except (ValidationError, InvalidRedirectUriError):
        pass
    raise Invalid("this sign-in request is not valid; start again from the program that sent you here")


async def answer(provider: Provider, caller: Caller, asked: Consent) -> Json:
    client, request = await _checked(provider, asked)
    if caller == LOCAL:
        raise Forbidden("a program acts under a person's key, so sign out, and sign in with yours")
    widest = client.validate_scope(" ".join(request.scopes or ()))[-1]
    roles = [each for each in scopes_up_to(widest) if caller.has_role(each)]
    if asked.allow is None:
        published_by = client.client_id if client.client_id.startswith("https://") else None
        return {
            "name": client.name,
            "published_by": published_by,
            "returns_to": str(request.redirect_uri),
            "roles": roles,
        }

    outcome = {"error": "access_denied"}
    if asked.allow:
        if asked.role not in roles:
            raise Forbidden(f"role: it must be {' or '.join(roles)}")
        now = time.now()
        grant = Grant(
            id=f"g{secrets.token_hex(6)}",
            key_id=caller.key_id,
            owner=caller.owner,
            client_id=client.client_id,
            client_name=client.name,
            redirect_uri=str(request.redirect_uri),
            project=covered_project(caller, asked.project),
            role=asked.role,
            resource=provider.resource,
            created_at=now,
            refreshed_at=now,
            expires_at=now + grants.LIFETIMES["code"],
        )

        def write(tx: Tx) -> str:
            if len(grants.of_key(tx, caller.key_id)) >= _MOST_GRANTS_A_KEY:
                raise Conflict(f"this key has signed in {_MOST_GRANTS_A_KEY} programs; revoke some first")
            grants.insert(tx, grant)
            managing.note(tx, caller, "grant_create", grant)
            return grants.issue(tx, grant.id, "code", request.model_dump_json())

        outcome = {"code": await provider.runtime.db.write(write)}
    return {
        "go_to": construct_redirect_uri(str(request.redirect_uri), **outcome, state=request.state, iss=provider.issuer)
    }
