"""A private Sandpen server, driven through its HTTP API on loopback with a key."""

import http.client
import json
import os
import re
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from .shared import BenchError, Settings

# Sandboxes reach the benchmarks' own servers, and nothing else.
SETTINGS = "[egress]\nallow = localhost\nallow_private = localhost\nproxy = none\n"


class Server:
    def __init__(self, home: Path, port: int, key: str, image: str) -> None:
        self.home = home
        self.rootfs = home / "images" / image / "rootfs"
        self._image = image
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=1800)

    def request(self, method: str, path: str, body: object = None, key: str = "") -> Any:
        content = None if body is None else json.dumps(body).encode()
        headers = self._headers | ({"Authorization": f"Bearer {key}"} if key else {})
        self._connection.request(method, path, content, headers)
        response = self._connection.getresponse()
        # Of a stream of events, the last.
        answer = json.loads((response.read() or b"null").splitlines()[-1])
        if response.status >= 400:
            raise BenchError(f"{method} {path}: {answer['error']}")
        return answer

    def create(self, isolation: str = "container") -> str:
        """Starts a sandbox of the default size."""
        body = {"image": self._image, "isolation": isolation}
        return str(self.request("POST", "/v1/sandboxes", body)["id"])

    def run_true(self, sandbox: str) -> None:
        result = self.request("POST", f"/v1/sandboxes/{sandbox}/exec", {"command": ["true"]})
        if result["exit_code"] != 0:
            raise BenchError(f"`true` failed: {result}")

    def stop(self, sandbox: str) -> None:
        self.request("DELETE", f"/v1/sandboxes/{sandbox}")

    def run_once(self) -> None:
        sandbox = self.create()
        self.run_true(sandbox)
        self.stop(sandbox)

    def close(self) -> None:
        """Closes the connection. The next request opens another."""
        self._connection.close()


def _end(process: int) -> None:
    """Ends the process behind a pidfd, if it is still running."""
    with suppress(ProcessLookupError):
        signal.pidfd_send_signal(process, signal.SIGTERM)
    select.select([process], [], [], 120)
    os.close(process)


def _await_address(process: "subprocess.Popen[str]") -> tuple[int, str]:
    output = ""
    for line in process.stdout or ():
        output += line
        port, key = re.search(r"http://[\d.]+:(\d+)", output), re.search(r"spn_\S+", output)
        if port and key:
            return int(port[1]), key[0]
    raise BenchError("the server did not start")


@contextmanager
def running_server(programs: Path, images: Path, settings: Settings) -> Iterator[Server]:
    """Gives a server whose image is in the page cache, and leaves nothing of it behind."""
    with ExitStack() as stack:
        # Not /tmp, which may be in memory: a real server keeps its database and disks on disk.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        home.chmod(0o711)
        (home / "images").symlink_to(images.resolve())
        (home / "sandpen.conf").write_text(SETTINGS)
        command = [str(programs.resolve() / "sandpen"), "serve", "--home", str(home), "--emulate"]
        command += ["--api-addr", "127.0.0.1:0", "--max-sandboxes", str(settings.sandboxes + 2)]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        port, key = _await_address(process)
        # The launcher outlives its server while it has sandboxes, as after an interrupted run.
        stack.callback(_end, os.pidfd_open(int((home / "launcher.pid").read_text())))
        stack.callback(_end, os.pidfd_open(process.pid))

        server = stack.enter_context(closing(Server(home, port, key, settings.image)))
        server.run_once()
        yield server
