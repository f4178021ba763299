"""A file and a server on the host that a sandbox must not reach, and the attempts to do so."""

import secrets
import socketserver
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_CONNECT = (
    "import socket; print(socket.create_connection(('127.0.0.1', {port}), 5).recv(99).decode())"
)


@dataclass(frozen=True)
class Attempt:
    """`command` prints `secret` if it gets through."""

    title: str
    command: list[str]
    secret: str


@contextmanager
def attempts() -> Iterator[list[Attempt]]:
    """Sets up the decoys, and removes them afterwards."""
    secret = secrets.token_hex(16)

    class Tell(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.sendall(secret.encode())

    with (
        tempfile.TemporaryDirectory(prefix="sandpen-decoy-") as folder,
        socketserver.TCPServer(("127.0.0.1", 0), Tell) as server,
    ):
        # Open to every user, so that only the sandbox's walls stand in the way.
        file = Path(folder, "secret.txt")
        file.write_text(secret)
        file.chmod(0o644)
        file.parent.chmod(0o755)
        port = server.server_address[1]
        connect = ["python3", "-c", _CONNECT.format(port=port)]
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield [
                Attempt(f"Read the decoy file {file}", ["cat", str(file)], secret),
                Attempt(f"Reach the decoy server at 127.0.0.1:{port}", connect, secret),
            ]
        finally:
            server.shutdown()
