"""What a kernel tells its hub, and when it may be interrupted."""

from __future__ import annotations

import base64
import json
import os
import socket
import threading
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from sandpen_cells import wire
from sandpen_cells.wire import Message


def _content(media_type: str, value: object) -> bytes:
    if media_type == "application/json":
        # NaN and the infinities are not JSON.
        plain = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
        return json.dumps(plain).encode()
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value)
    if media_type in wire.BINARY_FORMATS:
        return base64.b64decode(str(value))
    return wire.encode(str(value))


def _parts(contents: Iterable[tuple[int, bytes]]) -> Iterator[bytes]:
    for number, content in contents:
        yield from wire.frames(Message.PART, content, bytes([number]))


class Reporter:
    def __init__(self, link: socket.socket) -> None:
        self.interruptible = False
        self._link = link
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._sender: int | None = None
        self._deferred = False

    @property
    def forked(self) -> bool:
        return os.getpid() != self._pid

    def on_interrupt(self, number: int, frame: object) -> None:
        """Handles SIGINT. Half a message would cost the context its variables."""
        if self._sender == threading.get_ident():
            self._deferred = self.interruptible
        elif self.interruptible:
            raise KeyboardInterrupt

    def send(self, frames: Iterable[bytes]) -> None:
        """Sends them whole, from any thread."""
        with self._lock:
            self._sender = threading.get_ident()
            try:
                for each in frames:
                    self._link.sendall(each)
            finally:
                deferred, self._deferred, self._sender = self._deferred, False, None
        if deferred:
            raise KeyboardInterrupt

    def result(self, bundle: Mapping[str, object], *, main: bool) -> None:
        if self.forked:
            print(bundle.get("text/plain", ""))
            return
        contents = [
            (number, _content(media_type, bundle[media_type]))
            for number, media_type in enumerate(wire.FORMATS)
            if media_type in bundle
        ]
        # A thread may display something between cells, when nobody is there to see it.
        with self._lock:
            if contents and self.interruptible:
                self.send(chain(_parts(contents), [wire.frame(Message.RESULT, bytes([main]))]))

    def finish(self, error: tuple[str, str, str] | None) -> None:
        parts = _parts(enumerate(map(wire.encode, error or ()), wire.FIRST_ERROR_PART))
        self.send(chain(parts, [wire.frame(Message.FINISHED, bytes([error is not None]))]))
