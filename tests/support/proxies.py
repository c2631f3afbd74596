"""A proxy and a TLS front on loopback. Only the proxy knows the name `memory.test`."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

NAME = "memory.test"


def certificate(folder: Path) -> tuple[str, ssl.SSLContext]:
    """A self-signed certificate's file, and a server's context that presents it."""
    file, key = str(folder / "cert.pem"), str(folder / "key.pem")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test -addext"
    names = f"subjectAltName=DNS:{NAME},IP:127.0.0.1"
    subprocess.run([*command.split(), names, "-out", file, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file, key)
    return file, context


def relay(client: socket.socket, port: int, first: bytes = b"") -> None:
    with socket.create_connection(("127.0.0.1", port)) as server:
        server.sendall(first)
        while ready := select.select([client, server], [], [], 10)[0]:
            if not (data := ready[0].recv(2**16)):
                return
            (server if ready[0] is client else client).sendall(data)


@contextmanager
def listening(handle, tls: ssl.SSLContext | None = None):
    """Yields the port on which `handle` is given each connection."""

    def serve(client, *_):
        with suppress(OSError), tls.wrap_socket(client, server_side=True) if tls else client as peer:
            handle(peer)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


class Proxy:
    """Passes everything to one port on loopback, unless `fault` is an HTTP status or "silent"."""

    def __init__(self, port: int, fault: int | str | None = None) -> None:
        self.port, self.fault, self.heads = port, fault, []

    def __call__(self, client: socket.socket) -> None:
        data = client.recv(2**16)
        self.heads.append(data.partition(b"\r\n\r\n")[0].decode())
        if self.fault:
            if self.fault != "silent":
                client.sendall(f"HTTP/1.1 {self.fault} No\r\nContent-Length: 0\r\n\r\n".encode())
            while client.recv(2**16):
                pass
        elif data.startswith(b"CONNECT"):
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            relay(client, self.port)
        else:
            data = data.replace(f"http://{NAME}".encode(), b"", 1)
            relay(client, self.port, data.replace(b"Connection: keep-alive", b"Connection: close"))
