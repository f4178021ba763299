"""A server of the demo's own, on loopback, which leaves nothing behind."""

import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sandpen import Client, SandpenError, _programs


def _end(process: int) -> None:
    with suppress(ProcessLookupError):
        signal.pidfd_send_signal(process, signal.SIGTERM)
    select.select([process], [], [], 30)
    os.close(process)


@contextmanager
def private_server(settings: str) -> Iterator[Client]:
    """Starts one with this `sandpen.conf`, and gives its owner's client."""
    with ExitStack() as cleanup:
        folder = tempfile.TemporaryDirectory(prefix="sandpen-demo-", dir="/var/tmp")
        home = Path(cleanup.enter_context(folder))
        home.chmod(0o711)
        (home / "sandpen.conf").write_text(settings)
        log = cleanup.enter_context(tempfile.TemporaryFile("w+"))
        # The launcher outlives its server by design, so it is ended separately, and last.
        launcher = cleanup.enter_context(ExitStack())
        server = cleanup.enter_context(
            subprocess.Popen(
                [_programs.path(), "serve", "--home", str(home), "--api-addr", "127.0.0.1:0"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        )
        cleanup.callback(server.terminate)

        url = key = None
        for line in server.stdout or ():
            url = line.split()[-1] if line.startswith("Listening on http") else url
            key = line.split()[-1] if line.startswith("Owner key") else key
            if url and key:
                break
        with suppress(FileNotFoundError, ProcessLookupError):
            launcher.callback(_end, os.pidfd_open(int((home / "launcher.pid").read_text())))
        if not (url and key):
            log.seek(0)
            raise SandpenError("unreachable", f"The server did not start: {log.read().strip()}")
        yield cleanup.enter_context(Client(url, key))
