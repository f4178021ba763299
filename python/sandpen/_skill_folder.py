"""Reads a skill's folder. What it sends reaches a model, so it follows no link."""

from __future__ import annotations

import os
from pathlib import Path

from sandpen.errors import error_for

MAX_ENTRIES = 4096
MAX_FILES = 256
MAX_BYTES = 2 << 20


def read_skill(folder: str | os.PathLike[str]) -> dict[str, str]:
    """The text of each file, by its relative path. Names that start with a dot are left out."""
    files: dict[str, str] = {}
    waiting, entries, room = [Path(folder)], 0, MAX_BYTES
    while waiting:
        for path in sorted(waiting.pop().iterdir()):
            if path.name.startswith("."):
                continue
            entries += 1
            if path.is_symlink() or not (path.is_dir() or path.is_file()):
                message = f"{path} is a link or a special file, which a skill cannot hold"
                raise error_for("invalid_request", message, "Put a copy in its place.")
            if path.is_dir():
                waiting.append(path)
            else:
                with path.open("rb") as file:
                    data = file.read(room + 1)
                room -= len(data)
                files[path.relative_to(folder).as_posix()] = _text(path, data) if room >= 0 else ""
            if room < 0 or len(files) > MAX_FILES or entries > MAX_ENTRIES:
                limits = f"{MAX_FILES} files and {MAX_BYTES >> 20} MiB"
                raise error_for("too_large", f"{folder} has more than a skill's {limits}")
    return files


def _text(path: Path, data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        message = f"{path} is not UTF-8 text, and a skill can hold nothing else"
        raise error_for("invalid_request", message, "Convert it, or move it out.") from None
