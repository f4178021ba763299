"""Finding a project's files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from sandpen.checker.files import CheckError

MAX_ENTRIES = 200_000
CREW_FILES = ("crew.jsonc", "crew.json")

_NOT_SOURCE = {"__pycache__", "node_modules", "site-packages"}
_NEVER_LOCAL = {"crewai", "crewai_tools", "sandpen"}


def walk(root: Path, passed_over: Callable[[Path, str], None]) -> Iterator[Path]:
    """The Python files, notebooks and JSON crews below the folder, in a fixed order."""

    def fail(error: OSError) -> None:
        raise CheckError(f"cannot read {error.filename}: {error.strerror}")

    count = 0
    for folder, folders, names in os.walk(root, onerror=fail):
        count += len(folders) + len(names)
        if count > MAX_ENTRIES:
            raise CheckError(f"{root} holds more than {MAX_ENTRIES} files. Name a folder in it")
        folders[:] = sorted(each for each in folders if _is_source(Path(folder, each)))
        for link in (Path(folder, each) for each in folders):
            if link.is_symlink() and not link.resolve().is_relative_to(root.resolve()):
                passed_over(link, "this link to a folder was not followed")
        crews = [each for each in CREW_FILES if each in names][:1]
        for name in sorted(each for each in names if not each.startswith(".")):
            if name.endswith((".py", ".ipynb")) or name in crews:
                yield Path(folder, name)


def _is_source(folder: Path) -> bool:
    hidden = folder.name.startswith(".") or folder.name in _NOT_SOURCE
    return not hidden and not os.path.exists(folder / "pyvenv.cfg")


class Finder:
    """Looks in a file's own folder, then in each one above it as far as the project's top."""

    def __init__(self, folder: Path) -> None:
        marked = (
            each for each in (folder, *folder.parents) if os.path.exists(each / "pyproject.toml")
        )
        while os.path.exists(folder / "__init__.py") and folder != folder.parent:
            folder = folder.parent
        self._top = min(folder, next(marked, folder), key=lambda each: len(each.parts))

    def module(self, name: str, level: int, importer: Path) -> Path | None:
        """The module's file, or the folder of a package that has none."""
        parts = [each for each in name.split(".") if each]
        if level:
            return module_at(importer.parents[min(level, len(importer.parents)) - 1], parts)
        if not parts or parts[0] in _NEVER_LOCAL:
            return None
        found = [module_at(folder, parts) for folder in self._folders(importer)]
        if parts[0] == self._top.name:
            found.append(module_at(self._top, parts[1:]))
        usable = [each for each in found if each and each != importer]
        return min(usable, key=os.path.isdir, default=None)

    def data(self, name: str, reader: Path) -> Path | None:
        """A file that the code opens by that name."""
        paths = (Path(os.path.normpath(folder / name)) for folder in self._folders(reader))
        return next((e for e in paths if e.is_relative_to(self._top) and os.path.isfile(e)), None)

    def _folders(self, file: Path) -> list[Path]:
        inside = [each for each in file.parents if each.is_relative_to(self._top)]
        return [each for folder in inside for each in (folder, folder / "src")]


def module_at(folder: Path, parts: list[str]) -> Path | None:
    """The module that those names lead to from the folder."""
    path = folder.joinpath(*parts)
    for file in (path / "__init__.py", *([Path(f"{path}.py")] if parts else [])):
        if os.path.isfile(file):
            return file
    return path if os.path.isdir(path) else None
