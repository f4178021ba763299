"""The tree format: for each entry a JSON line, then a file's bytes; last, an `end` line.

The parser trusts nothing. What it passes on is well formed, but may still be hostile in meaning.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import quote_from_bytes, unquote_to_bytes

from sandpen._protocol import parse_error
from sandpen.errors import SandpenError, error_for

MEDIA_TYPE = "application/x-sandpen-tree"
END = b'{"type":"end"}\n'
MAX_DEPTH = 256

_MAX_LINE_BYTES = 32 << 10
_MAX_PATH_BYTES = 4095
_MAX_NAME_BYTES = 255
_MAX_TIME_MS = 1 << 53


@dataclass(frozen=True)
class Header:
    """One entry. `parts` is its path below the root, so the root has none."""

    parts: tuple[bytes, ...]
    type: str
    mode: int
    size: int
    modified_ms: int
    target: bytes

    def line(self) -> bytes:
        """The entry as it is sent."""
        fields = {
            "path": quote_from_bytes(b"/".join(self.parts)),
            "type": self.type,
            "mode": self.mode,
            "size": self.size,
            "modified_ms": self.modified_ms,
        }
        if self.type == "symlink":
            fields["target"] = quote_from_bytes(self.target)
        return json.dumps(fields).encode() + b"\n"


class Receiver(Protocol):
    """What a parser reports to."""

    def begin(self, header: Header) -> None:
        """An entry starts."""

    def write(self, data: memoryview) -> None:
        """More of the current file."""

    def commit(self) -> None:
        """The current file is whole."""

    def skip(self, path: bytes) -> None:
        """The sender left something out."""


def fault(what: str) -> SandpenError:
    """The error for a tree that breaks the format."""
    hint = "Treat the sandbox as hostile, and stop it."
    return error_for("sandbox_fault", f"The download was refused: it has {what}", hint)


class Parser:
    """Takes a tree in pieces of any size."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._line = bytearray()
        self._remaining = 0
        self._seen_root = False
        self._ended = False

    def feed(self, chunk: bytes) -> None:
        """Passes on all that `chunk` completes."""
        at = 0
        while at < len(chunk):
            if self._ended:
                raise fault("data after its end")
            at = self._take_content(chunk, at) if self._remaining else self._take_line(chunk, at)

    def finish(self) -> None:
        """Checks that the tree was whole."""
        if not self._ended:
            raise fault("no end")

    def _take_content(self, chunk: bytes, at: int) -> int:
        data = memoryview(chunk)[at : at + self._remaining]
        self._receiver.write(data)
        self._remaining -= len(data)
        if not self._remaining:
            self._receiver.commit()
        return at + len(data)

    def _take_line(self, chunk: bytes, at: int) -> int:
        end = chunk.find(b"\n", at) + 1 or len(chunk)
        self._line += chunk[at:end]
        if len(self._line) > _MAX_LINE_BYTES:
            raise fault("a line that is too long")
        if self._line.endswith(b"\n"):
            line, self._line = bytes(self._line), bytearray()
            self._handle(line)
        return end

    def _handle(self, line: bytes) -> None:
        try:
            fields = json.loads(line)
            kind = fields["type"]
        except (ValueError, RecursionError, KeyError, TypeError):
            raise fault("a line that is not an entry") from None
        if kind == "end":
            self._ended = True
        elif kind == "error":
            raise parse_error(200, line)
        elif kind == "skipped":
            self._receiver.skip(_path(fields, "path"))
        elif kind in ("file", "directory", "symlink"):
            self._begin(_header(fields))
        else:
            raise fault("an entry of an unknown type")

    def _begin(self, header: Header) -> None:
        if bool(header.parts) != self._seen_root:
            raise fault("a root that is not its first entry")
        self._seen_root = True
        self._receiver.begin(header)
        self._remaining = header.size
        if header.type == "file" and not header.size:
            self._receiver.commit()


def _header(fields: dict[str, Any]) -> Header:
    path, kind = _path(fields, "path"), fields["type"]
    parts = tuple(path.split(b"/")) if path else ()
    if any(part in (b"", b".", b"..") or len(part) > _MAX_NAME_BYTES for part in parts):
        raise fault(f"the path {path[:200]!r}")
    if len(parts) > MAX_DEPTH:
        raise fault(f"folders more than {MAX_DEPTH} deep")
    return Header(
        parts=parts,
        type=kind,
        mode=_number(fields, "mode", 0, 0o177777),
        size=_number(fields, "size", 0, 1 << 63) if kind == "file" else 0,
        modified_ms=_number(fields, "modified_ms", -_MAX_TIME_MS, _MAX_TIME_MS),
        target=_path(fields, "target") if kind == "symlink" else b"",
    )


def _path(fields: dict[str, Any], name: str) -> bytes:
    text = fields.get(name)
    if isinstance(text, str) and text.isascii():
        path = unquote_to_bytes(text)
        if b"\0" not in path and len(path) <= _MAX_PATH_BYTES:
            return path
    raise fault(f"an entry with a bad {name}")


def _number(fields: dict[str, Any], name: str, least: int, most: int) -> int:
    value = fields.get(name)
    if type(value) is not int or not least <= value <= most:
        raise fault(f"an entry with a bad {name}")
    return value
