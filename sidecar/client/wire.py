"""One HTTP request on a bare socket: importing `http.client` alone would double the time that a hook takes."""

import json
import re
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from sidecar.client import network
from sidecar.client.failures import Failure, no_answer, read_reply, reason
from sidecar.client.resolver import Target

if TYPE_CHECKING:
    from sidecar.client.nested_tls import NestedTls

_URL = r"(https?)://((\[[0-9A-Fa-f:.]+\]|[^\s/:@\[\]]+)(?::(\d{1,5}))?)(/\S*)?"
_MOST_BYTES = 64 * 2**20
_PROXY_SECONDS = 3
# With these a proxy says that it did not pass a request on.
_NOT_PASSED_ON = (400, 401, 403, 404, 405, 407, 501, 502, 503)

_Reply = tuple[int, bytes]
# The proxies that failed this process where a direct call worked, so that it does not wait for them again.
_failed_proxies: set[network.Proxy] = set()


class _Request(NamedTuple):
    scheme: str
    authority: str
    host: str
    port: int
    method: str
    path: str
    fields: dict[str, str]
    payload: bytes


class _NotSent(OSError):
    """The request did not reach the server, so it is safe to send it another way."""


class _BothFailed(Exception):
    def __init__(self, proxied: Exception, direct: Exception) -> None:
        super().__init__(f"{reason(proxied)}; directly: {reason(direct)}")


def call(target: Target, path: str, body: object, headers: dict[str, str], deadline: float) -> Any:
    """The JSON of a successful reply to a request that is safe to send twice. `deadline` is on the monotonic clock."""
    return read_reply(target.url.value, *exchange(target, path, body, headers, deadline, repeatable=True))


def covered(target: Target, deadline: float) -> list[str]:
    """Asks the server which projects the key covers."""
    return list(call(target, "/v1/whoami", None, {}, deadline)["projects"])


def project_path(project: str) -> str:
    return f"/v1/projects/{quoted(project)}"


def quoted(text: str) -> str:
    return re.sub(rb"[^\w-]", lambda byte: b"%%%02X" % byte[0][0], text.encode()).decode()


def exchange(
    target: Target, path: str, body: object, headers: dict[str, str], deadline: float, *, repeatable: bool = False
) -> _Reply:
    """POSTs `body` as JSON, or GETs if it is None. Redirects are not followed, so the key goes nowhere else."""
    base, key = target.url.value, target.key.value
    if not (base and key):
        raise Failure("no server or no key is set; run `agentmem install`")
    if not (url := re.fullmatch(_URL, base)):
        raise Failure("the server's URL must be an address like http://127.0.0.1:8422")
    scheme, authority, host, port, prefix = url.groups("")
    payload = b"" if body is None else json.dumps(body).encode()
    fields = {
        "Host": authority,
        "Authorization": f"Bearer {key}",
        "Accept": "application/json",
        "Content-Type": "application/json",
        "Content-Length": str(len(payload)),
        "Connection": "close",
    }
    number, method = int(port or (443 if scheme == "https" else 80)), "GET" if body is None else "POST"
    request = _Request(scheme, authority, host, number, method, prefix + path, fields | headers, payload)
    try:
        return _send_as_configured(request, base, deadline, repeatable)
    except _BothFailed as error:
        raise no_answer(base, str(error)) from None
    except (OSError, OverflowError) as error:
        raise no_answer(base, error) from None
    except (ValueError, IndexError):
        raise Failure(f"{base}{network.route(base)} sent a broken HTTP reply") from None


def _send_as_configured(request: _Request, base: str, deadline: float, repeatable: bool) -> _Reply:
    """Through the environment's proxy, or directly if that fails: hooks inherit settings meant for other programs."""
    direct = partial(_send, request, None, deadline)
    failure: OSError | None = None  # handled after its `except`, or it would pass for the cause of a direct failure
    try:
        proxy = network.proxy_for(base)
    except network.UnusableProxy as error:
        proxy, failure = None, error
    if not proxy:
        return _instead(failure, direct) if failure else direct()
    if proxy in _failed_proxies:
        try:
            return direct()
        except _NotSent:  # the machine may have moved to another network
            _failed_proxies.discard(proxy)

    def bypass() -> _Reply:
        reply = direct()
        _failed_proxies.add(proxy)
        return reply

    proxied = partial(_send, request, proxy, deadline)
    if repeatable:
        return _race(proxied, bypass, deadline)
    try:
        return proxied()
    except _NotSent as error:
        failure = error
    return _instead(failure, bypass)


def _instead(failure: Exception, direct: Callable[[], _Reply]) -> _Reply:
    try:
        return direct()
    except (OSError, ValueError, IndexError) as error:
        raise _BothFailed(failure, error) from None


def _race(proxied: Callable[[], _Reply], direct: Callable[[], _Reply], deadline: float) -> _Reply:
    """Gives the proxy a head start. A silent proxy looks just like a slow server, so it is not given up."""
    import threading
    from queue import Empty, SimpleQueue

    results: SimpleQueue[tuple[Callable[[], _Reply], _Reply | Exception]] = SimpleQueue()
    errors: dict[Callable[[], _Reply], Exception] = {}

    def attempt(send: Callable[[], _Reply]) -> None:
        try:
            results.put((send, send()))
        except Exception as error:  # raised in the caller's thread
            results.put((send, error))

    head_start = time.monotonic() + min(_left(deadline) / 3, _PROXY_SECONDS)
    for started, (send, until) in enumerate(((proxied, head_start), (direct, deadline)), 1):
        threading.Thread(target=attempt, args=[send], daemon=True).start()
        while len(errors) < started:
            try:
                finished, result = results.get(timeout=max(until - time.monotonic(), 0))
            except Empty:
                break
            if not isinstance(result, Exception):
                return result
            errors[finished] = result
    late = TimeoutError("timed out")
    raise _BothFailed(errors.get(proxied, late), errors.get(direct, late))


def _send(request: _Request, proxy: network.Proxy | None, deadline: float) -> _Reply:
    is_forwarded = proxy and request.scheme == "http"
    path = f"http://{request.authority}{request.path}" if is_forwarded else request.path
    head = _head(f"{request.method} {path}", request.fields, proxy if is_forwarded else None)
    with ExitStack() as stack:
        try:
            peer = _connect(
                request, proxy, min(deadline, time.monotonic() + _PROXY_SECONDS) if proxy else deadline, stack
            )
        except (OSError, ValueError, IndexError) as error:
            raise _NotSent(str(error)) from error
        peer.settimeout(_left(deadline))
        peer.sendall(head + request.payload)
        status, body = _receive(peer, deadline)
    if is_forwarded and not _is_ours(status, body):
        raise (_NotSent if status in _NOT_PASSED_ON else OSError)(f"HTTP {status}, not from agentmem")
    return status, body


def _is_ours(status: int, body: bytes) -> bool:
    """Whether the server wrote this reply. A proxy has error pages and sign-in pages of its own."""
    try:
        reply = json.loads(body)
        return status < 300 or "code" in reply["error"]
    except (ValueError, LookupError, TypeError):
        return status == 202  # MCP's empty answer to a notification


def _head(line: str, fields: dict[str, str], proxy: network.Proxy | None) -> bytes:
    if proxy and proxy.authorization:
        fields = fields | {"Proxy-Authorization": proxy.authorization}
    lines = [f"{name}: {' '.join(value.split())}" for name, value in fields.items()]
    return "\r\n".join([f"{line} HTTP/1.1", *lines, "", ""]).encode(errors="replace")


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return seconds


def _connect(
    request: _Request, proxy: network.Proxy | None, deadline: float, stack: ExitStack
) -> "socket.socket | NestedTls":
    host = request.host.strip("[]")
    address = (proxy.host, proxy.port) if proxy else (host, request.port)
    peer = stack.enter_context(socket.create_connection(address, _left(deadline)))
    if proxy and proxy.scheme == "https":
        peer = stack.enter_context(network.tls_context().wrap_socket(peer, server_hostname=proxy.host))
    if request.scheme == "http":
        return peer
    if proxy:
        authority = f"{request.host}:{request.port}"
        peer.sendall(_head(f"CONNECT {authority}", {"Host": authority}, proxy))
        if (status := _receive(peer, deadline, head_only=True)[0]) // 100 != 2:
            raise ConnectionError(f"the proxy answered HTTP {status}")
        if proxy.scheme == "https":
            from sidecar.client.nested_tls import NestedTls

            return NestedTls(peer, network.tls_context(), host)
    return stack.enter_context(network.tls_context().wrap_socket(peer, server_hostname=host))


def _receive(peer: "socket.socket | NestedTls", deadline: float, *, head_only: bool = False) -> _Reply:
    data = bytearray()

    def more() -> bool:
        peer.settimeout(_left(deadline))
        data.extend(chunk := peer.recv(2**16))
        if len(data) > _MOST_BYTES:
            raise ValueError
        return bool(chunk)

    def take(count: int) -> bytes:
        while len(data) < count:
            if not more():
                raise ConnectionError("the reply was cut short")
        taken = bytes(data[:count])
        del data[:count]
        return taken

    def line() -> str:
        while b"\n" not in data and more():
            pass
        return take(data.find(b"\n") + 1 or len(data) + 1).decode("latin-1").strip().lower()

    status = int(line().split()[1])
    headers = {name: value.strip() for name, _, value in (each.partition(":") for each in iter(line, ""))}
    if head_only:
        return status, b""
    if "chunked" in headers.get("transfer-encoding", ""):
        body = bytearray()
        while size := int(line().partition(";")[0], 16):
            body += take(size)
            line()
        return status, bytes(body)
    if "content-length" in headers:
        return status, take(int(headers["content-length"]))
    while more():
        pass
    return status, bytes(data)
