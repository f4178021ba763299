"""Makes what was installed since the interpreter started importable."""

from __future__ import annotations

import importlib
import os
import site
import sys
from contextlib import suppress


def _folders() -> list[str]:
    own = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [folder for folder in own + site.getsitepackages() if os.path.isdir(folder)]


def _path_files(folder: str) -> set[tuple[str, str]]:
    return {(folder, name) for name in os.listdir(folder) if name.endswith(".pth")}


_changed = {folder: os.stat(folder).st_mtime_ns for folder in _folders()}
_read = {each for folder in _changed for each in _path_files(folder)}


def refresh() -> None:
    """Also finds a site folder that is new, and the .pth file of an editable install."""
    for folder in _folders():
        with suppress(OSError):
            changed = os.stat(folder).st_mtime_ns
            if _changed.get(folder) == changed:
                continue
            _changed[folder] = changed
            if folder not in sys.path:
                sys.path.insert(first_site_place(), folder)
            for _, name in sorted(_path_files(folder) - _read):
                _read.add((folder, name))
                site.addpackage(folder, name, None)
    importlib.invalidate_caches()


def first_site_place() -> int:
    """The place on the path between the standard library and the installed packages."""
    folders = _folders()
    return next((at for at, each in enumerate(sys.path) if each in folders), len(sys.path))
