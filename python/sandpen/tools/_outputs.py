"""Copies an agent's results out of its sandbox, so that they outlive it.

The agent chooses their names, so they get a folder of their own: with `download_to="."` it still
cannot replace the user's code or plant a hook beside it.
"""

import os
from pathlib import Path

from sandpen.errors import NotFoundError, SandpenError
from sandpen.results import Entry
from sandpen.sandbox import Sandbox
from sandpen.tools import _wording

MAX_BYTES = 1 << 30
MAX_ENTRIES = 10_000
FOLDER = "/workspace/outputs"

_DEPTH = 16


class Outputs:
    """Keeps `outputs` in a local folder up with /workspace/outputs. It never deletes."""

    NOTICE = f"Save files meant for the user in {FOLDER}: only those outlive the sandbox."

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._local = Path(folder).expanduser().absolute() / "outputs"
        self._seen: list[Entry] = []

    def collect(self, sandbox: Sandbox) -> str:
        """Copies the folder if it has changed. Gives a line for the agent, or nothing."""
        try:
            entries = sandbox.files.list(FOLDER, depth=_DEPTH, limit=MAX_ENTRIES)
            if entries == self._seen:
                return ""
            # The limits of one download would not stop a run of them from filling the disk.
            if self._is_full():
                return f"\n[{FOLDER} was not copied: the user's folder is full.]"
            copied = sandbox.files.download(
                FOLDER, self._local, max_bytes=MAX_BYTES, max_entries=MAX_ENTRIES
            )
        except NotFoundError:
            return ""
        except SandpenError as error:
            return f"\n[{FOLDER} was not copied: {_wording.error(error)}]"
        except OSError as error:
            return f"\n[{FOLDER} was not copied: {error.strerror}.]"
        self._seen = entries
        skipped = f", except {', '.join(copied.skipped[:10])}" if copied.skipped else ""
        return f"\n[{FOLDER} was copied for the user{skipped}.]"

    def _is_full(self) -> bool:
        sizes = [
            os.lstat(os.path.join(parent, name)).st_size
            for parent, folders, files in os.walk(self._local)
            for name in folders + files
        ]
        return len(sizes) > MAX_ENTRIES or sum(sizes) > MAX_BYTES
