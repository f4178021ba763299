"""JSON with comments and trailing commas, read so that each object knows its line."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from sandpen.checker.files import MAX_DEPTH, MAX_VALUES, CheckError, Table, place, read_text
from sandpen.policy import Location

_BLANK = re.compile(r"[ \t\r\n]+|//[^\n]*|/\*.*?\*/", re.DOTALL)


def load(path: Path) -> Any:
    """The file's value."""
    return parse(read_text(path), place(path, 1).file)


def parse(text: str, file: str) -> Any:
    """The text's value. Raises only CheckError."""
    reader = _Reader(text, file)
    value = reader.value(0)
    if reader.peek():
        raise reader.error("expected the end of the file")
    return value


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self._text = text
        self._file = file
        self._at = 0
        self._line = 1
        self._count = 0

    def error(self, message: str) -> CheckError:
        return CheckError(f"{self._file}:{self._line}: {message}")

    def peek(self) -> str:
        while blank := _BLANK.match(self._text, self._at):
            self._line += blank.group().count("\n")
            self._at = blank.end()
        if self._text.startswith("/*", self._at):
            raise self.error("this comment is never closed")
        return self._text[self._at : self._at + 1]

    def value(self, depth: int) -> Any:
        self._count += 1
        if depth > MAX_DEPTH:
            raise self.error(f"this is nested more than {MAX_DEPTH} deep")
        if self._count > MAX_VALUES:
            raise self.error(f"the file has more than {MAX_VALUES} values")
        if self._take("["):
            items = []
            while not self._take("]"):
                items.append(self.value(depth + 1))
                self._separator("]")
            return items
        if self._take("{"):
            table = Table(Location(self._file, self._line))
            while not self._take("}"):
                if self.peek() != '"':
                    raise self._expected("a name in double quotes")
                key = self._scalar()
                if not self._take(":"):
                    raise self._expected('":"')
                table[key] = self.value(depth + 1)
                self._separator("}")
            return table
        return self._scalar()

    def _take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def _separator(self, closer: str) -> None:
        if not self._take(",") and self.peek() != closer:
            raise self._expected(f'"," or "{closer}"')

    def _scalar(self) -> Any:
        try:
            value, self._at = json.JSONDecoder().raw_decode(self._text, self._at)
        except ValueError as error:
            if self.peek() == '"':
                raise self.error("this string is not closed, or has a bad escape or tab") from error
            raise self._expected("a value") from error
        return value

    def _expected(self, what: str) -> CheckError:
        found = ascii(self.peek()) if self.peek() else "the end of the file"
        return self.error(f"expected {what}, and found {found}")
