"""A kernel as its hub sees it: a process, a link, and two pipes that all its output comes through.

The pipes are read here and not by a thread of the kernel's, so a C library that writes while it
holds the GIL cannot stall, and the last words before a crash are kept.
"""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress

from sandpen_cells import boot
from sandpen_cells.wire import Link, Message

# The most that a pipe can be made to hold, so one read takes all that was written before it.
_PIPE_BYTES = 1 << 20


def _children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb") as listing:
                found += map(int, listing.read().split())
    return found


class KernelProcess:
    def __init__(self, cwd: str, env: Mapping[str, str], folder: str) -> None:
        self.ready = False
        self.pipes: dict[Message, int] = {}
        self._spared: list[int] = []
        with ExitStack() as opened:
            near, far = map(opened.enter_context, socket.socketpair())
            # The writing ends stay open here too, so a pipe never reports its end.
            writing = []
            for stream in (Message.STDOUT, Message.STDERR):
                ends = os.pipe()
                for end in ends:
                    opened.callback(os.close, end)
                os.set_blocking(ends[0], False)
                self.pipes[stream] = ends[0]
                writing.append(ends[1])
            # -u also stops the C library from buffering.
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", boot.COMMAND, "kernel", str(far.fileno()), folder],
                stdout=writing[0],
                stderr=writing[1],
                pass_fds=[far.fileno()],
                cwd=cwd,
                env={**os.environ, "PWD": cwd, **env},
                start_new_session=True,
            )
            far.close()
            self.link = Link(near)
            self._opened = opened.pop_all()

    def output(self) -> Iterator[tuple[Message, bytes]]:
        for stream, pipe in self.pipes.items():
            with suppress(BlockingIOError):
                yield stream, os.read(pipe, _PIPE_BYTES)

    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def spare_present_children(self) -> None:
        """A server that an earlier cell started is not the next cell's to interrupt."""
        self._spared = _children(self._process.pid)

    def interrupt(self) -> None:
        self._signal(signal.SIGINT, self._spared)

    def _signal(self, number: int, spared: list[int]) -> None:
        family = [self._process.pid]
        for pid in family:
            family += (child for child in _children(pid) if child not in spared)
        for pid in family:
            with suppress(OSError):
                os.kill(pid, number)

    def end(self) -> int:
        """Kills it with what it started, and gives its exit code as a shell would."""
        if not self.has_exited():
            self._signal(signal.SIGKILL, [])
        with suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        code = self._process.wait()
        self._opened.close()
        return code if code >= 0 else 128 - code
