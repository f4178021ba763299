"""What the tools do. Each tool's docstring is written for the model, which is sent all of it.

Strict schemas make every argument required and drop its default, so optional arguments accept
null and the docstrings state the defaults. Annotations are not postponed, since frameworks read
them without resolving names.
"""

import inspect
import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sandpen._actor import follow_crews
from sandpen.errors import NotFoundError, SandboxStoppedError, SandpenError, UnreachableError
from sandpen.sandbox import Sandbox
from sandpen.tools import _cells, _imports, _wording
from sandpen.tools._budget import Budget
from sandpen.tools._outputs import Outputs

_DEFAULT_SECONDS = 300
_LONGEST_SECONDS = 3600
_DEEPEST_LISTING = 10


def check_sandbox(sandbox: object) -> None:
    """Refuses the wrong object now, rather than in the middle of an agent's work."""
    if not isinstance(sandbox, Sandbox):
        raise TypeError(
            f"Tools need a Sandbox, not {type(sandbox).__name__}. "
            "For an AsyncSandbox, pass Sandbox.connect(sbx.id)."
        )


def check_prefix(prefix: str) -> None:
    """Refuses what model providers would refuse as part of a tool's name."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,47}", prefix):
        raise ValueError(f"The prefix {prefix!r} must be a name of up to 48 letters, digits and _.")


class _Turns:
    """A lock that is granted in the order it was asked for."""

    def __init__(self) -> None:
        self._queue: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def take(self) -> Iterator[None]:
        ticket = object()
        self._queue.append(ticket)
        try:
            with self._changed:
                self._changed.wait_for(lambda: self._queue[0] is ticket)
            yield
        finally:
            with self._changed:
                self._queue.remove(ticket)
                self._changed.notify_all()


class Toolbox:
    """The tools of one agent. `find` gives the sandbox, and is first called on first use."""

    def __init__(
        self,
        find: Callable[[], Sandbox],
        download_to: str | os.PathLike[str] | None,
        budget: Budget,
    ) -> None:
        follow_crews()
        self.budget = budget
        self._find = find
        self._sandbox: Sandbox | None = None
        self._outputs = None if download_to is None else Outputs(download_to)
        self._turns = _Turns()

    def exec(self, command: str, cwd: str | None = None, timeout_seconds: int | None = None) -> str:
        """Run a bash command in an isolated Linux sandbox, and get its exit code and output.

        Files and installed packages last between calls; the folder and shell variables do not.
        Long output loses its middle. Start a server in the background, with & at the end.

        Args:
            command: The command line. It gets no input.
            cwd: The folder to run in. Null means /workspace.
            timeout_seconds: When to kill the command, at most 3600. Null means 300.
        """

        def run(sandbox: Sandbox) -> str:
            seconds = _within(timeout_seconds, _DEFAULT_SECONDS, _LONGEST_SECONDS)
            result = sandbox.exec(
                command,
                cwd=cwd or None,
                timeout_seconds=seconds,
                max_output_bytes=_wording.STREAM_BYTES,
            )
            text = _wording.command(result, seconds)
            # A failure that prints nothing is the same only for the same command.
            failure = text if result.stdout or result.stderr else f"{command}\n{text}"
            return text + self._conclude(sandbox, result.outcome, failure)

        return self.attempt(run, runs_code=True)

    def read_file(self, path: str) -> str:
        """Read a text file in the sandbox. Of a long file you get the start.

        Args:
            path: The file. A relative path is under /workspace.
        """
        # One byte more than is shown tells whether the file goes on.
        length = _wording.FILE_BYTES + 1
        return self.attempt(lambda sandbox: _wording.file(sandbox.files.read(path, length=length)))

    def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file in the sandbox, along with any missing folders.

        Args:
            path: The file. A relative path is under /workspace.
            content: The whole new text of the file.
        """

        def write(sandbox: Sandbox) -> str:
            if not isinstance(content, str):
                raise TypeError("content must be a string")
            entry = sandbox.files.write(path, content)
            return f"Wrote {entry.size} bytes to {entry.path}.{self._collect(sandbox)}"

        return self.attempt(write)

    def list_files(self, path: str | None = None, depth: int | None = None) -> str:
        """List a folder in the sandbox, with the sizes of its files.

        Args:
            path: The folder. A relative path is under /workspace. Null means /workspace.
            depth: How many levels to show, at most 10. Null means 1.
        """

        def list_folder(sandbox: Sandbox) -> str:
            levels = _within(depth, 1, _DEEPEST_LISTING)
            entries = sandbox.files.list(path or ".", depth=levels, limit=_wording.ENTRIES + 1)
            return _wording.listing(entries)

        return self.attempt(list_folder)

    def run_python(self, code: str, timeout_seconds: int | None = None) -> str:
        """Run Python as a notebook cell in an isolated Linux sandbox, and get its output.

        Variables and imports last between calls, and the value of the last expression is shown.
        Each matplotlib figure is saved as a PNG file, whose path you are told. Install a package
        with %pip install NAME. The working folder is /workspace. Long output loses its middle.

        Args:
            code: The Python code. It gets no input.
            timeout_seconds: When to interrupt the code, at most 3600. Null means 300.
        """

        def run(sandbox: Sandbox) -> str:
            cell = sandbox.interpreter.run(
                code,
                timeout_seconds=_within(timeout_seconds, _DEFAULT_SECONDS, _LONGEST_SECONDS),
                max_output_bytes=_wording.STREAM_BYTES,
            )
            text = _cells.report(sandbox, cell)
            return text + self._conclude(sandbox, cell.outcome, text)

        return self.attempt(run, runs_code=True)

    def describe(self, method: Callable[..., str], *notices: str) -> str:
        """What to tell the model about one of the tools above."""
        summary, _, rest = (inspect.getdoc(method) or "").partition("\n")
        if self._outputs and method in (self.exec, self.write_file, self.run_python):
            notices += (Outputs.NOTICE,)
        return f"{' '.join([summary, *notices])}\n{rest}"

    def sandbox(self) -> Sandbox:
        """The sandbox, which this may start."""
        self._sandbox = self._sandbox or self._find()
        return self._sandbox

    def _conclude(self, sandbox: Sandbox, outcome: str, failure: str) -> str:
        advice = _imports.advice(sandbox, failure) if outcome == "missing_import" else ""
        stop = self.budget.note(None if outcome == "ok" else failure)
        return advice + self._collect(sandbox) + stop

    def _collect(self, sandbox: Sandbox) -> str:
        return self._outputs.collect(sandbox) if self._outputs else ""

    def attempt(self, action: Callable[[Sandbox], str], *, runs_code: bool = False) -> str:
        """Takes a turn, counts the call, and turns any failure into words."""
        # Frameworks run the calls of one reply on several threads, and repeat one that raises.
        with self._turns.take():
            if (stop := self.budget.spend()) and runs_code:
                return stop
            try:
                text = action(self.sandbox())
            except SandpenError as error:
                text = self._explain(error)
            except Exception as error:
                text = f"Error: {error}"
        return _wording.bounded(text)

    def _explain(self, error: SandpenError) -> str:
        """Tells a call that failed from a sandbox that is gone, which no retry will bring back."""
        if self._sandbox is None:
            return _wording.give_up(f"There is no sandbox: {_wording.error(error)}")
        try:
            info = self._sandbox.info()
        except (NotFoundError, SandboxStoppedError):
            return _wording.gone(None)
        except UnreachableError:
            return _wording.give_up("The sandbox's server cannot be reached.")
        except SandpenError:
            return f"Error: {_wording.error(error)}"
        if info.state in ("stopping", "stopped") or isinstance(error, SandboxStoppedError):
            return _wording.gone(info.stop_reason)
        return f"Error: {_wording.error(error)}"


def _within(number: int | None, default: int, most: int) -> int:
    """Models that must fill in every argument often send 0 for "none"."""
    return default if not number or int(number) < 1 else min(int(number), most)
