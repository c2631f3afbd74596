"""Calling an OpenAI-compatible endpoint. Errors never repeat its reply, which may quote the request."""

from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2
from pydantic import SecretStr

from sidecar.client import network
from sidecar.client.transport import AsyncTransport
from sidecar.dates import time
from sidecar.models.embedder import ModelError, Unreachable
from sidecar.models.refusals import refusal
from sidecar.text.values import Json

_LONGEST_WAIT = 3600


def client_for(url: str, key: SecretStr | None, headers: Mapping[str, str], seconds: float) -> httpx2.AsyncClient:
    bearer = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
    return httpx2.AsyncClient(
        base_url=url,
        headers={**bearer, **headers},
        timeout=httpx2.Timeout(seconds, connect=5),
        transport=AsyncTransport(),
    )


async def post(client: httpx2.AsyncClient, path: str, body: Json) -> Any:
    route = network.route(str(client.base_url))
    try:
        response = await client.post(path, json=body)
    except httpx2.HTTPError as error:
        is_unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
        why = network.advice(error) or (str(error) if isinstance(error, httpx2.ProxyError) else type(error).__name__)
        message = f"no answer from the endpoint at {client.base_url.host}{route} ({why})"
        raise (Unreachable if is_unsent else ModelError)(message) from None
    if response.status_code == 407:
        raise Unreachable(f"HTTP 407{route}; check the proxy's user and password")
    if not response.is_success:
        raise refusal(response.status_code, response.text, _retry_after(response), route)
    try:
        reply = response.json()
    except ValueError:
        raise ModelError(f"the endpoint's reply{route} is not JSON") from None
    match reply:
        # A gateway such as OpenRouter sends its status line before the provider has answered.
        case {"error": {"code": int(status)}} if 400 <= status < 600:
            raise refusal(status, response.text, None, route)
    return reply


def _retry_after(response: httpx2.Response) -> float | None:
    value = response.headers.get("retry-after", "").strip()
    try:
        if value.replace(".", "", 1).isdecimal():
            return min(float(value), _LONGEST_WAIT)
        return min(max(time.from_datetime(parsedate_to_datetime(value)) - time.now(), 0) / 1000, _LONGEST_WAIT)
    except ValueError:
        return None
