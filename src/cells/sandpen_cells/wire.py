"""The protocol, as src/cells/message.h lays it out. Requests are lines of JSON."""

from __future__ import annotations

import socket
import struct
from collections.abc import Iterator
from enum import IntEnum, IntFlag

VERSION = 1
ADDRESS = "\0sandpen-cells"
MAX_PAYLOAD = 64 << 10

_HEAD = struct.Struct(">IB")
_READ_BYTES = 256 << 10


class Message(IntEnum):
    HELLO = 1
    DONE = 2
    REFUSED = 3
    CONTEXT = 4
    BEGUN = 5
    STDOUT = 6
    STDERR = 7
    PART = 8
    RESULT = 9
    END = 10
    # From a kernel to its hub only.
    READY = 128
    STARTED = 129
    FINISHED = 130


class Reason(IntEnum):
    NO_CONTEXT = 0
    EXISTS = 1
    TOO_MANY = 2
    BUSY = 3
    NO_FOLDER = 4
    NO_IPYTHON = 5
    NO_START = 6


class Ending(IntFlag):
    TIMED_OUT = 1
    INTERRUPTED = 2
    STATE_LOST = 4
    DIED = 8


CHART, TABLE = "application/vnd.sandpen.chart", "application/vnd.sandpen.table"
# A part's number is its place here. An error's name, value and traceback follow FIRST_ERROR_PART.
FORMATS = (
    "text/plain",
    "image/png",
    "image/jpeg",
    "image/gif",
    "image/svg+xml",
    "text/html",
    "text/markdown",
    "text/latex",
    "application/json",
    "application/javascript",
    "application/pdf",
    CHART,
    TABLE,
)
BINARY_FORMATS = ("image/png", "image/jpeg", "image/gif", "application/pdf")
FIRST_ERROR_PART = 128
# What a kernel exits with if it cannot import IPython.
EXIT_NO_IPYTHON = 78


class RefusalError(Exception):
    """A request that was not carried out. The server has the words for each reason."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.payload = bytes([reason]) + encode(detail)[-400:]


def encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def string(text: str) -> bytes:
    data = encode(text)
    return struct.pack(">I", len(data)) + data + b"\0"


def frame(kind: int, payload: bytes = b"") -> bytes:
    return _HEAD.pack(len(payload), kind) + payload


def frames(kind: Message, data: bytes, prefix: bytes = b"") -> Iterator[bytes]:
    """One frame or more that hold `data`, each after `prefix`."""
    size = MAX_PAYLOAD - len(prefix)
    for start in range(0, len(data) or 1, size):
        yield frame(kind, prefix + data[start : start + size])


class Link:
    """One of the hub's sockets. Nothing here waits."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.socket = connection
        self.inbox = bytearray()
        self.outbox = bytearray()
        self.gone = False
        self.answered = False

    def send(self, data: bytes) -> None:
        if not self.gone:
            self.outbox += data

    def answer(self, kind: Message, payload: bytes = b"") -> None:
        """Sends the last message."""
        self.send(frame(kind, payload))
        self.answered = True

    def flush(self) -> None:
        try:
            if self.outbox:
                del self.outbox[: self.socket.send(self.outbox)]
        except BlockingIOError:
            pass
        except OSError:
            self.gone = True
            self.outbox.clear()

    def receive(self) -> None:
        try:
            data = self.socket.recv(_READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.inbox += data
        self.gone = self.gone or not data

    def messages(self) -> Iterator[tuple[int, bytes]]:
        """Takes the whole frames from the inbox. A malformed one ends the link."""
        while len(self.inbox) >= _HEAD.size:
            length, kind = _HEAD.unpack_from(self.inbox)
            self.gone = self.gone or length > MAX_PAYLOAD
            end = _HEAD.size + length
            if length > MAX_PAYLOAD or len(self.inbox) < end:
                return
            payload = bytes(self.inbox[_HEAD.size : end])
            del self.inbox[:end]
            yield kind, payload
