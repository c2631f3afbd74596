"""The storage and rules behind the SDK's OAuth handlers: registration, codes, and tokens that rotate."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from urllib.parse import urlencode, urlsplit

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    RegistrationError,
    TokenError,
)
from mcp.shared.auth import DEFAULT_GRANT_TYPES, OAuthClientInformationFull, OAuthToken
from pydantic import AnyHttpUrl

from sidecar.client.network import is_loopback
from sidecar.dates import time
from sidecar.errors import Invalid, RateLimited, Unauthorized
from sidecar.memory.caller import Caller
from sidecar.operations import grants as managing
from sidecar.runtime.process import Runtime
from sidecar.store.database import Tx
from sidecar.store.queries import grants
from sidecar.store.queries.grants import Grant, Purpose, Token
from sidecar.telemetry import log
from sidecar.web.oauth.clients import Client, Documents, scopes_up_to

_REGISTRATIONS_A_MINUTE = 60
_KEPT_FIELDS = {"client_id", "client_name", "redirect_uris", "token_endpoint_auth_method"}


def _scopes(grant: Grant) -> list[str]:
    return list(scopes_up_to(grant.role))


def _normal(url: str) -> str:
    """As a browser writes it: the host in lower case and ASCII, and no default port. Also without a last slash."""
    return str(AnyHttpUrl(url)).rstrip("/")


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    def __init__(self, runtime: Runtime, issuer: str) -> None:
        self.runtime = runtime
        self.issuer = issuer
        self.resource = f"{issuer}/mcp"
        self._documents = Documents()

    def is_ours(self, resource: str | None) -> bool:
        """People enter the URL with or without a query or a last slash, and older clients send no resource."""
        try:
            return not resource or _normal(resource.partition("?")[0]).lower() in (self.resource, self.issuer)
        except ValueError:
            return False

    async def get_client(self, client_id: str) -> Client | None:
        if not client_id.isprintable():
            return None
        if not client_id.startswith("https://"):
            found = await self.runtime.db.read(lambda tx: grants.client(tx, client_id))
            return Client.model_validate_json(found) if found else None
        if not self.runtime.settings.oauth_documents:
            return None
        try:
            return await self._documents.client(client_id)
        except ValueError as error:
            log.info("oauth_client_refused", reason=str(error).partition("\n")[0])
            # The reason stays in the log, since it would tell anyone which names exist in the server's network.
            raise Invalid(
                "the document that describes this program cannot be used; the server's log says why. "
                "If the server cannot reach the internet, set AGENTMEM_OAUTH_DOCUMENTS=false on it and try again."
            ) from None

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        # Anyone may register, so a secret would prove nothing. The reply tells the client that it is a public one.
        client_info.token_endpoint_auth_method = "none"
        client_info.client_secret = client_info.client_secret_expires_at = None
        client_info.grant_types = list(DEFAULT_GRANT_TYPES)  # every grant has a refresh token, asked for or not
        client = Client.model_validate(client_info.model_dump(include=_KEPT_FIELDS))
        client.client_name = client.name
        try:
            client.check()
        except ValueError as error:
            raise RegistrationError("invalid_redirect_uri", str(error)) from None

        def write(tx: Tx) -> None:
            if grants.registered_since(tx, time.now() - time.MINUTE) >= _REGISTRATIONS_A_MINUTE:
                raise RateLimited("too many clients have registered in the last minute", retry_after=60)
            grants.register(tx, client.client_id, client.model_dump_json(include=_KEPT_FIELDS))

        await self.runtime.db.write(write)

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        """The request travels in the consent page's URL, so nothing is stored for someone who has not signed in."""
        if not self.is_ours(params.resource):
            raise AuthorizeError("invalid_target", f"the only resource here is {self.resource}")
        query = urlencode({"client": client.client_id, "request": params.model_dump_json()})
        return f"{self.issuer}/admin#/consent?{query}"

    async def _find(self, purpose: Purpose, token: str) -> Token | None:
        found = await self.runtime.db.read(lambda tx: grants.find(tx, purpose, token))
        return found if found and found.grant.resource == self.resource else None

    async def _caller(self, grant: Grant) -> Caller:
        """The grant's key is checked at every use, so the grant ends when that does, or loses the project."""
        parent = await self.runtime.keyring.caller_of(grant.key_id)
        if not (parent.covers(grant.project) and parent.has_role(grant.role)):
            raise Unauthorized("the key behind this sign-in no longer covers its project")
        return replace(parent, role=grant.role, projects=(grant.project,), is_grant=True)

    async def authenticate(self, token: str) -> Caller:
        if not (found := await self._find("access", token)):
            raise Unauthorized("the access token has expired or was revoked")
        return await self._caller(found.grant)

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        if not (found := await self._find("code", authorization_code)):
            return None
        request = AuthorizationParams.model_validate_json(found.request)
        return AuthorizationCode(
            code=authorization_code,
            scopes=_scopes(found.grant),
            expires_at=found.expires_at / time.SECOND,
            client_id=found.grant.client_id,
            code_challenge=request.code_challenge,
            redirect_uri=request.redirect_uri,
            redirect_uri_provided_explicitly=request.redirect_uri_provided_explicitly,
        )

    async def load_refresh_token(self, client: OAuthClientInformationFull, refresh_token: str) -> RefreshToken | None:
        found = await self._find("refresh", refresh_token)
        return found and RefreshToken(token=refresh_token, client_id=found.grant.client_id, scopes=_scopes(found.grant))

    async def load_access_token(self, token: str) -> AccessToken | None:
        found = await self._find("access", token)
        return found and AccessToken(token=token, client_id=found.grant.client_id, scopes=_scopes(found.grant))

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        return await self._exchange("code", authorization_code.code)

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        return await self._exchange("refresh", refresh_token.token)

    async def _exchange(self, purpose: Purpose, token: str) -> OAuthToken:
        if not (found := await self._find(purpose, token)):
            raise TokenError("invalid_grant", "the grant has ended")
        grant = found.grant
        try:
            caller = await self._caller(grant)
        except Unauthorized as problem:
            raise TokenError("invalid_grant", problem.message) from None

        def write(tx: Tx) -> OAuthToken | None:
            if not grants.spend(tx, grant.id, token):  # two callers have it, and either may be the thief
                managing.end(
                    tx, caller, grant, "a code was used twice" if purpose == "code" else "a token was used twice"
                )
                return None
            return OAuthToken(
                access_token=grants.issue(tx, grant.id, "access"),
                refresh_token=grants.issue(tx, grant.id, "refresh"),
                expires_in=grants.LIFETIMES["access"] // time.SECOND,
                scope=" ".join(_scopes(grant)),
            )

        if not (tokens := await self.runtime.db.write(write)):
            raise TokenError("invalid_grant", "it was used before, so the grant is revoked; sign in again")
        return tokens

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        if found := await self._find("access" if isinstance(token, AccessToken) else "refresh", token.token):
            grant = found.grant
            caller = Caller(grant.key_id, grant.owner, grant.role, (grant.project,))
            await self.runtime.db.write(lambda tx: managing.end(tx, caller, grant, "the client signed out"))


class TokenHolders(Provider):
    """Knows clients at /token and /revoke, where the token proves everything and a document adds nothing.

    If it were fetched there, an outage of its host would answer `invalid_client`, and programs would sign out.
    """

    async def get_client(self, client_id: str) -> Client | None:
        if client_id.startswith("https://"):
            return Client(client_id=client_id, token_endpoint_auth_method="none")
        return await super().get_client(client_id)


@cache
def provider_of(runtime: Runtime) -> Provider | None:
    """None if OAuth is off."""
    if not (url := runtime.settings.public_url):
        return None
    with suppress(ValueError):
        parts = urlsplit(issuer := _normal(url))
        is_bare = not (parts.path or parts.query or parts.fragment or "@" in parts.netloc)
        if is_bare and (parts.scheme == "https" or is_loopback(parts.hostname or "")):
            return Provider(runtime, issuer)
    log.warning("oauth_off", reason="AGENTMEM_PUBLIC_URL must be https:// or loopback, with no path or user")
    return None
