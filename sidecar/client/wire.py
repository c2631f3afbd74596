"""One HTTP request on a bare socket: importing `http.client` alone would double the time that a hook takes."""

import json
import re
import socket
import time
from typing import Any

from sidecar.client.failures import Failure, no_answer, read_reply
from sidecar.client.resolver import Target

_URL = r"(https?)://((\[[0-9A-Fa-f:.]+\]|[^\s/:@\[\]]+)(?::(\d{1,5}))?)(/\S*)?"
_MOST_BYTES = 64 * 2**20


def call(target: Target, path: str, body: object, headers: dict[str, str], deadline: float) -> Any:
    """The JSON of a successful reply. `deadline` is on the monotonic clock."""
    return read_reply(target.url.value, *exchange(target, path, body, headers, deadline))


def covered(target: Target, deadline: float) -> list[str]:
    """Asks the server which projects the key covers."""
    return list(call(target, "/v1/whoami", None, {}, deadline)["projects"])


def project_path(project: str) -> str:
    return "/v1/projects/" + re.sub(rb"[^\w-]", lambda byte: b"%%%02X" % byte[0][0], project.encode()).decode()


def exchange(target: Target, path: str, body: object, headers: dict[str, str], deadline: float) -> tuple[int, bytes]:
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
    lines = [f"{'GET' if body is None else 'POST'} {prefix}{path} HTTP/1.1"]
    lines += [f"{name}: {' '.join(value.split())}" for name, value in (fields | headers).items()]
    try:
        with _connect(host.strip("[]"), int(port or (443 if scheme == "https" else 80)), scheme, deadline) as peer:
            peer.settimeout(_left(deadline))
            peer.sendall("\r\n".join([*lines, "", ""]).encode(errors="replace") + payload)
            return _receive(peer, deadline)
    except (OSError, OverflowError) as error:
        raise no_answer(base, error) from None
    except (ValueError, IndexError):
        raise Failure(f"{base} sent a broken HTTP reply") from None


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return seconds


def _connect(host: str, port: int, scheme: str, deadline: float) -> socket.socket:
    peer = socket.create_connection((host, port), _left(deadline))
    if scheme == "http":
        return peer
    import ssl

    return ssl.create_default_context().wrap_socket(peer, server_hostname=host)


def _receive(peer: socket.socket, deadline: float) -> tuple[int, bytes]:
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
