"""TLS to a server inside TLS to a proxy. The `ssl` module cannot wrap a socket that it has already wrapped."""

import socket
import ssl
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")


class NestedTls:
    """As much of a socket as `wire` uses."""

    def __init__(self, outer: socket.socket, context: ssl.SSLContext, host: str) -> None:
        self._outer, self._incoming, self._outgoing = outer, ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self._drive(self._tls.do_handshake)

    def settimeout(self, seconds: float) -> None:
        self._outer.settimeout(seconds)

    def sendall(self, data: bytes) -> None:
        self._drive(lambda: self._tls.write(data))

    def recv(self, most: int) -> bytes:
        try:
            return self._drive(lambda: self._tls.read(most))
        except ssl.SSLEOFError:
            return b""

    def _drive(self, step: Callable[[], _Result]) -> _Result:
        while True:
            try:
                result = step()
            except ssl.SSLWantReadError:
                self._flush()
                if data := self._outer.recv(2**16):
                    self._incoming.write(data)
                else:
                    self._incoming.write_eof()
            else:
                self._flush()
                return result

    def _flush(self) -> None:
        if self._outgoing.pending:
            self._outer.sendall(self._outgoing.read())
