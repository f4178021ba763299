"""Reading a project's files, within limits."""

from __future__ import annotations

import ast
import codecs
import os
import platform
import stat
import warnings
from pathlib import Path
from typing import Any

from sandpen.policy import Location

MAX_BYTES = 2 << 20
MAX_DEPTH = 64
MAX_VALUES = 100_000


class CheckError(Exception):
    """The project cannot be checked. The text names the cause."""


class Table(dict[Any, Any]):
    """A mapping from a YAML or JSON file, which knows where it was written."""

    def __init__(self, location: Location) -> None:
        super().__init__()
        self.location = location


def place(path: Path, line: int) -> Location:
    """Files below the working folder are named from there."""
    here = Path.cwd()
    return Location(str(path.relative_to(here) if path.is_relative_to(here) else path), line)


def read_bytes(path: Path) -> bytes:
    """Refuses anything but a regular file, without opening it."""
    name = place(path, 1).file
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise CheckError(f"{name} is not a regular file")
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CheckError(f"cannot read {name}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise CheckError(f"{name} is larger than {MAX_BYTES >> 20} MiB")
    return content


def read_text(path: Path) -> str:
    """UTF-8, as CrewAI reads it, with every kind of line end made a newline."""
    content = read_bytes(path).removeprefix(codecs.BOM_UTF8)
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        where = place(path, content.count(b"\n", 0, error.start) + 1)
        raise CheckError(f"{where}: this is not UTF-8. Save the file as UTF-8") from error
    if "\0" in text:
        raise CheckError(f"{place(path, 1)}: this is not UTF-8. Save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_python(path: Path) -> ast.Module:
    """The file's syntax tree."""
    content = read_bytes(path)
    if b"\0" in content:
        raise CheckError(f"{place(path, 1)}: this is not UTF-8. Save the file as UTF-8")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(content)
    except SyntaxError as error:
        cause = f"{error.msg}, to Python {platform.python_version()}"
        raise CheckError(f"{place(path, error.lineno or 1)}: {cause}") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise CheckError(f"{place(path, 1)}: Python cannot parse this: {error!r}") from error
