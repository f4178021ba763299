"""Keeps a sandbox alive while its `with` block is open.

Renewal is a daemon thread, so it ends with the process and the lease then runs out. Async
sandboxes use it too: a blocked event loop must not cost them their lease.
"""

from __future__ import annotations

import math
import threading
import time

from sandpen._endpoint import Endpoint
from sandpen._protocol import Flow, Request
from sandpen._transport import Transport
from sandpen.errors import SandpenError

TERM_SECONDS = 1800
RENEW_EVERY_SECONDS = 60.0
LONGEST_SECONDS = 86400


class Renewal:
    """Renews one lease from `start()` to `cancel()`, up to a day after it was made."""

    def __init__(self, endpoint: Endpoint, route: str) -> None:
        self._endpoint = endpoint
        self._route = route
        self._made = time.monotonic()
        self._cancelled = threading.Event()

    def start(self) -> None:
        """Begins renewing."""
        self._cancelled.clear()
        threading.Thread(target=self._run, name="sandpen-lease", daemon=True).start()

    def cancel(self) -> None:
        """Ends renewing."""
        self._cancelled.set()

    def _run(self) -> None:
        due = self._made + RENEW_EVERY_SECONDS
        while not self._cancelled.wait(max(0, due - time.monotonic())):
            now = time.monotonic()
            term = min(TERM_SECONDS, math.floor(self._made + LONGEST_SECONDS - now))
            if term < 1 or not Transport(self._endpoint, 0).run(self._renew(term)):
                return
            due = now + RENEW_EVERY_SECONDS

    def _renew(self, term: int) -> Flow[bool]:
        """Whether there is still a sandbox to renew. Other failures are tried again next time."""
        try:
            yield Request("POST", f"{self._route}/extend", json={"timeout_seconds": term})
        except SandpenError as error:
            return error.code not in ("sandbox_stopped", "not_found")
        return True
