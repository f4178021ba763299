"""The vocabulary in which operations are written, free of any network I/O.

An operation is a *flow*: a generator that yields requests, is sent each answer's JSON (or has the
failure thrown into it), and returns the result. An operation that gives items over time is a
*feed*. The two transports drive both, so sync and async share every line of an operation.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, Any, Generic, TypeAlias, TypeVar
from urllib.parse import quote

from sandpen.errors import SandpenError, error_for, error_from

T = TypeVar("T")
Event: TypeAlias = dict[str, Any]
Flow: TypeAlias = Generator["Request", Any, T]
Data: TypeAlias = str | bytes | bytearray | memoryview | IO[bytes] | IO[str] | Iterable[bytes]

CHUNK_BYTES = 256 << 10
PATIENCE_SECONDS = 120.0
MAX_EVENT_BYTES = 256 << 20  # An exit event holds two outputs of 16 MiB, escaped and in base64.
MAX_LIST_ITEMS = 1_000_000


@dataclass(frozen=True)
class Request:
    """One HTTP request. None in `query` or `json` means absent."""

    method: str
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    json: Mapping[str, Any] | None = None
    content: bytes | Iterator[bytes] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    # The longest silence to put up with; None waits for ever.
    patience: float | None = PATIENCE_SECONDS
    # Whether a write may be sent again when its answer was lost.
    repeatable: bool = False
    # Takes the answer piece by piece. It may give back awaitables, and `Alongside` flows.
    sink: Callable[[bytes], Iterable[object] | None] | None = None
    # Whether the sink writes to disk, and so must be kept off an event loop.
    sink_blocks: bool = False

    def target(self) -> str:
        """The path with its query, percent-encoded."""
        pairs = [
            f"{name}={_query_value(each)}"
            for name, value in self.query.items()
            for each in (value if isinstance(value, list) else [value])
            if each is not None
        ]
        return f"{self.path}?{'&'.join(pairs)}" if pairs else self.path

    def body(self) -> bytes | Iterator[bytes] | None:
        """What to send."""
        if self.json is None:
            return self.content
        present = {name: value for name, value in self.json.items() if value is not None}
        try:
            return json.dumps(present, ensure_ascii=False, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise error_for("invalid_request", f"An argument cannot be sent: {error}") from None


@dataclass(frozen=True)
class Alongside:
    """A flow to run while the answer that asked for it is still being read."""

    flow: Flow[None]


@dataclass(frozen=True)
class Feed(Generic[T]):
    """An event stream, and how its events become items."""

    request: Request
    decode: Callable[[Event], Iterable[T]]
    # The type of the event that opening the feed waits for.
    ready: str | None = None


def _query_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else _escape(str(value))


def _escape(text: str) -> str:
    try:
        return quote(text, safe="", errors="surrogateescape")
    except UnicodeEncodeError:
        raise error_for("invalid_request", f"{text!a} is not valid Unicode") from None


def segment(name: str) -> str:
    """`name` as exactly one part of a path, whatever it holds."""
    if name in ("", ".", ".."):
        raise error_for("invalid_request", f"{name!r} is not a name or an id")
    return _escape(name)


def not_sandpen(what: str) -> SandpenError:
    """The error for an answer that no Sandpen server gives."""
    return error_for(
        "unreachable",
        f"The server sent {what}",
        "Check that SANDPEN_URL names a Sandpen server, and any proxy in between.",
    )


def parse_object(text: bytes | bytearray) -> Event:
    """The JSON object in `text`."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise not_sandpen("something that is not a JSON object")
    return value


def parse_error(status: int, body: bytes) -> SandpenError:
    """The error that a failed answer stands for."""
    try:
        return error_from(parse_object(body))
    except (SandpenError, KeyError, TypeError):
        return not_sandpen(f"HTTP status {status} with no explanation")


class EventDecoder:
    """Splits a stream of JSON lines into events, and raises the error that it may end with."""

    def __init__(self) -> None:
        self._line = bytearray()

    def feed(self, chunk: bytes) -> Iterator[Event]:
        """The events that `chunk` completes."""
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            event = parse_object(self._line + end)
            self._line.clear()
            if event.get("type") == "error":
                raise parse_error(200, json.dumps(event).encode())
            yield event
        self._line += rest
        if len(self._line) > MAX_EVENT_BYTES:
            raise not_sandpen("an endless event")


def pages(
    path: str,
    query: Mapping[str, Any],
    load: Callable[[Event], T],
    limit: int | None = None,
    page_size: int = 1000,
) -> Flow[list[T]]:
    """The first `limit` items of a paged list, or all of them."""
    items: list[T] = []
    cursor = None
    while len(items) < MAX_LIST_ITEMS:
        size = page_size if limit is None else min(page_size, limit - len(items))
        page = yield Request("GET", path, {**query, "limit": size, "cursor": cursor})
        if not page or not isinstance(page.get("items"), list):
            raise not_sandpen("an answer that is no list")
        items.extend(map(load, page["items"]))
        cursor = page.get("next_cursor")
        if cursor is None or (limit is not None and len(items) >= limit):
            return items
    raise error_for("too_large", f"The list has over {MAX_LIST_ITEMS} items", "Pass a limit.")


def content_of(data: Data) -> bytes | Iterator[bytes]:
    """`data` as a request body: whole if it is small and in memory, else piece by piece."""
    if isinstance(data, str):
        data = _encode(data)
    if isinstance(data, bytes | bytearray | memoryview):
        view = memoryview(data).cast("B")
        if len(view) <= CHUNK_BYTES:
            return bytes(view)
        return (bytes(view[at : at + CHUNK_BYTES]) for at in range(0, len(view), CHUNK_BYTES))
    read = getattr(data, "read1", None) or getattr(data, "read", None)
    pieces: Iterator[Any] = iter(lambda: read(CHUNK_BYTES) or None, None) if read else iter(data)
    return (_encode(piece) if isinstance(piece, str) else piece for piece in pieces)


def _encode(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise error_for("invalid_request", f"The text is not valid Unicode: {error}") from None
