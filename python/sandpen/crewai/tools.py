"""The sandbox tools as CrewAI classes, which unlike functions can refuse caching and keep order.

Annotations are not postponed here: CrewAI builds each schema from the signature of `_run`.
"""

import asyncio
import atexit
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from crewai.tools import BaseTool
from pydantic import Field, PrivateAttr, field_serializer, field_validator

from sandpen.errors import SandpenError
from sandpen.sandbox import Sandbox
from sandpen.tools._budget import MAX_CALLS, MAX_REPEATS, Budget
from sandpen.tools._toolbox import Toolbox, check_prefix, check_sandbox

_default_lock = threading.Lock()


def default_sandbox() -> Sandbox:
    """The sandbox of the tools that were given none.

    That is the one SANDPEN_SANDBOX names, which is left running. Otherwise one is started on first
    use, shared by the whole process, and stopped when the process exits.
    """
    if name := os.environ.get("SANDPEN_SANDBOX"):
        return Sandbox.connect(name)
    with _default_lock:
        return _sandbox_of(os.getpid())


@cache
def _sandbox_of(process: int) -> Sandbox:
    sandbox = Sandbox.create().__enter__()

    @atexit.register
    def stop() -> None:
        # A forked child inherits this handler. If stopping fails, the lease reclaims the sandbox.
        if os.getpid() == process:
            with suppress(SandpenError):
                sandbox.stop()

    return sandbox


def _never(_arguments: object = None, _result: object = None) -> bool:
    return False


class SandboxTool(BaseTool):
    """The tools' base. `sandbox` is a `Sandbox`, an id or a name; else `default_sandbox()`."""

    _action: ClassVar[str]

    description: str = ""
    sandbox: Sandbox | str | None = None
    download_to: Path | None = None
    max_calls: int | None = MAX_CALLS
    max_repeats: int | None = MAX_REPEATS
    # With Crew(cache=True), a repeated command would be stale and a repeated write skipped.
    # It is left out of checkpoints, from which CrewAI refuses to load a function.
    cache_function: Any = Field(default=_never, exclude=True)
    # CrewAI runs the calls of one reply in order only if a called tool has a limit.
    max_usage_count: int | None = 1_000_000_000

    _toolbox: Toolbox = PrivateAttr()

    def __init__(self, sandbox: Sandbox | str | None = None, **fields: Any) -> None:
        super().__init__(**{"sandbox": sandbox, **fields})

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        budget = Budget(self.max_calls, self.max_repeats)
        self._toolbox = Toolbox(self._find_sandbox, self.download_to, budget)
        if not self.description:
            self.description = self._toolbox.describe(getattr(self._toolbox, self._action))

    @field_validator("sandbox", mode="before")
    @classmethod
    def _check_sandbox(cls, sandbox: object) -> object:
        if not isinstance(sandbox, str | None):
            check_sandbox(sandbox)
        return sandbox

    @field_serializer("sandbox")
    def _save_sandbox(self, sandbox: Sandbox | str | None) -> str | None:
        return sandbox.id if isinstance(sandbox, Sandbox) else sandbox

    def _find_sandbox(self) -> Sandbox:
        if isinstance(self.sandbox, str):
            return Sandbox.connect(self.sandbox)
        return self.sandbox or default_sandbox()

    async def _arun(self, *args: Any, **kwargs: Any) -> str:
        return str(await asyncio.to_thread(self._run, *args, **kwargs))


class SandboxExecTool(SandboxTool):
    """Runs a shell command."""

    _action: ClassVar[str] = "exec"
    name: str = "sandbox_exec"

    def _run(self, command: str, cwd: str | None = None, timeout_seconds: int | None = None) -> str:
        return self._toolbox.exec(command, cwd, timeout_seconds)


class SandboxReadFileTool(SandboxTool):
    """Reads a text file."""

    _action: ClassVar[str] = "read_file"
    name: str = "sandbox_read_file"

    def _run(self, path: str) -> str:
        return self._toolbox.read_file(path)


class SandboxWriteFileTool(SandboxTool):
    """Writes a text file."""

    _action: ClassVar[str] = "write_file"
    name: str = "sandbox_write_file"

    def _run(self, path: str, content: str) -> str:
        return self._toolbox.write_file(path, content)


class SandboxListFilesTool(SandboxTool):
    """Lists a folder."""

    _action: ClassVar[str] = "list_files"
    name: str = "sandbox_list_files"

    def _run(self, path: str | None = None, depth: int | None = None) -> str:
        return self._toolbox.list_files(path, depth)


class SandboxRunPythonTool(SandboxTool):
    """Runs a notebook cell."""

    _action: ClassVar[str] = "run_python"
    name: str = "sandbox_run_python"

    def _run(self, code: str, timeout_seconds: int | None = None) -> str:
        return self._toolbox.run_python(code, timeout_seconds)


def crew_tools(
    sandbox: Sandbox | str | None = None,
    *,
    prefix: str = "sandbox",
    python: bool = False,
    download_to: str | os.PathLike[str] | None = None,
    max_calls: int | None = MAX_CALLS,
    max_repeats: int | None = MAX_REPEATS,
) -> list[BaseTool]:
    """One of each tool, for `Agent(tools=...)`. The options are those of `sandbox_tools`."""
    check_prefix(prefix)
    kinds: list[type[SandboxTool]] = [
        SandboxExecTool,
        SandboxReadFileTool,
        SandboxWriteFileTool,
        SandboxListFilesTool,
        *([SandboxRunPythonTool] if python else []),
    ]
    folder = None if download_to is None else Path(download_to)
    options = {"download_to": folder, "max_calls": max_calls, "max_repeats": max_repeats}
    tools = [kind(sandbox, name=f"{prefix}_{kind._action}", **options) for kind in kinds]
    for tool in tools:
        tool._toolbox.budget = tools[0]._toolbox.budget
    return list(tools)
