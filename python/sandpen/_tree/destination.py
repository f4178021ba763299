"""Writes a hostile tree into a local folder, and nowhere else.

Every folder below the root is opened from its parent's descriptor with O_NOFOLLOW, so no link is
ever crossed. A file is written under a new name and renamed into place, so an existing hard link
is replaced instead of written through, and a broken download leaves no half of a file.
"""

from __future__ import annotations

import io
import os
import stat
from contextlib import suppress
from typing import NamedTuple

from sandpen._tree.format import Header, fault
from sandpen.errors import SandpenError, error_for

_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_MAX_NOTED_BYTES = 64 << 20


class _Unfinished(NamedTuple):
    file: io.BufferedWriter
    draft: bytes
    name: bytes
    modified_ms: int


class Destination:
    """Receives a parser's entries. `name` is what a lone file is called if `path` is a folder."""

    def __init__(
        self, path: str | os.PathLike[str], name: str, max_bytes: int, max_entries: int
    ) -> None:
        self._path = os.path.join(os.getcwdb(), os.fsencode(path))
        self._name = os.fsencode(name)
        self._max_bytes = max_bytes
        self._max_entries = max_entries
        # The open folders from the root down to the last entry's parent, and their names.
        self._folders: list[int] = []
        self._names: list[bytes] = []
        self._root_is_folder = False
        self._unfinished: _Unfinished | None = None
        self._links: list[bytes] = []
        self._noted_bytes = 0
        self.entries = 0
        self.bytes = 0
        self.skipped: list[str] = []

    def begin(self, header: Header) -> None:
        """Makes a folder or a link, or opens a file."""
        self._check_limits(header.size)
        if header.type == "symlink" and not _stays_inside(header):
            self.skip(b"/".join(header.parts))
            return
        self.entries += 1
        self.bytes += header.size
        if not header.parts:
            self._begin_root(header)
        elif not self._root_is_folder:
            raise fault("entries below something that is not a folder")
        else:
            self._enter(header.parts[:-1])
            self._make(header.parts[-1], header)

    def write(self, data: memoryview) -> None:
        """Adds to the open file."""
        assert self._unfinished
        self._unfinished.file.write(data)

    def commit(self) -> None:
        """Puts the open file in its place."""
        assert self._unfinished
        file, draft, name, modified_ms = self._unfinished
        file.flush()
        os.utime(file.fileno(), ns=(modified_ms * 1_000_000,) * 2)
        file.close()
        self._replace(draft, name)
        self._unfinished = None

    def skip(self, path: bytes) -> None:
        """Reports something that was left out."""
        self._check_limits(0)
        self.skipped.append(os.fsdecode(self._note(path)))

    def close(self) -> None:
        """Tidies up, whether or not the tree was whole."""
        try:
            if self._unfinished:
                os.unlink(self._unfinished.draft, dir_fd=self._folders[-1])
                self._unfinished.file.close()
            self._remove_escaping_links()
        finally:
            while self._folders:
                os.close(self._folders.pop())

    def _check_limits(self, size: int) -> None:
        if self.entries + len(self.skipped) >= self._max_entries:
            message = f"The download has more than {self._max_entries} entries"
            raise error_for("too_large", message, "Raise max_entries if you expected that.")
        if self.bytes + size > self._max_bytes:
            message = f"The download holds more than {self._max_bytes} bytes"
            raise error_for("too_large", message, "Raise max_bytes if you expected that.")

    def _note(self, path: bytes) -> bytes:
        """Counts a path that stays in memory."""
        self._noted_bytes += len(path)
        if self._noted_bytes > _MAX_NOTED_BYTES:
            message = "The names of the download's links and special files exceed 64 MiB"
            raise error_for("too_large", message, "Download it in parts.")
        return path

    def _begin_root(self, header: Header) -> None:
        self._root_is_folder = header.type == "directory"
        folder, name = os.path.split(self._path)
        if self._root_is_folder or not name or os.path.isdir(self._path):
            folder, name = self._path, self._name
        elif os.path.islink(self._path):
            raise _in_the_way(name)
        os.makedirs(folder, exist_ok=True)
        self._folders.append(os.open(folder, _FOLDER))
        if not self._root_is_folder:
            if name in (b"", b".", b".."):
                raise fault("a file where a folder was asked for")
            self._make(name, header)

    def _enter(self, parts: tuple[bytes, ...]) -> None:
        """Makes `parts` the last open folder."""
        while tuple(self._names) != parts[: len(self._names)]:
            self._names.pop()
            os.close(self._folders.pop())
        for name in parts[len(self._names) :]:
            try:
                folder = os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=self._folders[-1])
            except (FileNotFoundError, NotADirectoryError):
                raise fault("an entry whose parent is not a folder") from None
            self._folders.append(folder)
            self._names.append(name)

    def _make(self, name: bytes, header: Header) -> None:
        parent = self._folders[-1]
        existing = None
        with suppress(FileNotFoundError):
            existing = stat.S_IFMT(os.lstat(name, dir_fd=parent).st_mode)
        allowed = (stat.S_IFDIR,) if header.type == "directory" else (stat.S_IFREG, stat.S_IFLNK)
        if existing is not None and existing not in allowed:
            raise _in_the_way(b"/".join(header.parts) or name)
        mode = header.mode & 0o777
        draft = b".sandpen-" + os.urandom(8).hex().encode()
        if header.type == "file":
            opened = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
            self._unfinished = _Unfinished(os.fdopen(opened, "wb"), draft, name, header.modified_ms)
        elif header.type == "symlink":
            self._links.append(self._note(b"/".join(header.parts)))
            os.symlink(header.target, draft, dir_fd=parent)
            self._replace(draft, name)
        elif existing is None:
            os.mkdir(name, mode | 0o700, dir_fd=parent)

    def _replace(self, draft: bytes, name: bytes) -> None:
        os.rename(draft, name, src_dir_fd=self._folders[-1], dst_dir_fd=self._folders[-1])

    def _remove_escaping_links(self) -> None:
        """A new link can still lead outside by way of a link that was here before."""
        root = os.path.realpath(self._path)
        for link in [link for link in dict.fromkeys(self._links) if not _resolves_in(root, link)]:
            *parents, name = link.split(b"/")
            self._enter(tuple(parents))
            os.unlink(name, dir_fd=self._folders[-1])
            self.entries -= 1
            self.skipped.append(os.fsdecode(link))


def _stays_inside(link: Header) -> bool:
    """`..` may only lead the target: after another link, there is no telling where it goes."""
    if not link.parts or not link.target or link.target.startswith(b"/"):
        return False
    steps = [step for step in link.target.split(b"/") if step not in (b"", b".")]
    ups = steps.count(b"..")
    return ups < len(link.parts) and b".." not in steps[ups:]


def _resolves_in(root: bytes, link: bytes) -> bool:
    try:
        return os.path.commonpath([root, os.path.realpath(os.path.join(root, link))]) == root
    except RecursionError:
        return False


def _in_the_way(path: bytes) -> SandpenError:
    message = f"Something of another kind is in the way of {os.fsdecode(path)!r}"
    return error_for("conflict", message, "Remove it, or download to an empty folder.")
