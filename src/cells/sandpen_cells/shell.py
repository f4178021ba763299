"""IPython, with results and errors kept as data rather than printed."""

from __future__ import annotations

import asyncio
import os
import shlex
import shutil
import subprocess
import sys
import traceback
import warnings
from collections.abc import Coroutine, Mapping
from types import TracebackType
from typing import Any

from IPython.core.compilerop import CachingCompiler
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from sandpen_cells import charts, packages
from sandpen_cells.reporter import Reporter

_MACHINERY = ("IPython.", "sandpen_cells.")


class _Compiler(CachingCompiler):
    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        return f"<cell {number}>"


class _LastValue(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: Mapping[str, object], md_dict: object = None) -> None:
        self.shell.reporter.result(format_dict, main=True)

    def finish_displayhook(self) -> None:
        pass

    def update_user_ns(self, result: object) -> None:
        super().update_user_ns(result)
        # A figure that is the cell's value would be shown again as the cell ends.
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot and isinstance(result, pyplot.Figure):
            pyplot.close(result)


class _Displays(DisplayPublisher):
    def publish(self, data: Mapping[str, object], *details: object, **options: object) -> None:
        self.shell.reporter.result(data, main=False)

    def clear_output(self, wait: bool = False) -> None:
        pass


class _Awaiter:
    """Runs the cells that use `await`, all on one loop, so that their tasks can outlast them."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self.interrupted = False

    def __call__(self, cell: Coroutine[Any, Any, object]) -> object:
        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        task = self._loop.create_task(cell)
        while True:
            try:
                return self._loop.run_until_complete(task)
            except KeyboardInterrupt:
                # Left as it is, the cell would go on during the next one that awaits.
                self.interrupted = True
                if not task.cancel():
                    raise


def _user_frames(frames: TracebackType | None) -> tuple[TracebackType | None, int]:
    """Where a traceback leaves the machinery, and how many frames come before it ends in ours."""
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(_MACHINERY):
        frames = frames.tb_next
    names = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(frames)]
    ours = (place for place, name in enumerate(names) if name.startswith("<sandpen_cells."))
    return frames, next(ours, len(names))


def describe(error: BaseException) -> tuple[str, str, str]:
    """An error's name, value and traceback."""
    frames, count = _user_frames(error.__traceback__)
    report = traceback.TracebackException(type(error), error, frames)
    del report.stack[count:]
    try:
        value = str(error)
    except Exception:
        value = "<unprintable>"
    return type(error).__name__, value, "".join(report.format())


class Shell(InteractiveShell):
    reporter: Reporter
    awaiter: _Awaiter
    shown: list[BaseException]

    @classmethod
    def start(cls, reporter: Reporter, folder: str) -> Shell:
        config = Config()
        config.HistoryManager.enabled = False
        os.makedirs(folder, 0o700, exist_ok=True)
        shell: Shell = cls.instance(
            config=config,
            ipython_dir=folder,
            compiler_class=_Compiler,
            displayhook_class=_LastValue,
            display_pub_class=_Displays,
            display_page=True,
            colors="nocolor",
        )
        shell.reporter = reporter
        shell.shown = []
        if charts.VARIABLE in os.environ:
            charts.attach(shell.display_formatter)
        shell.loop_runner = shell.awaiter = _Awaiter()
        # IPython's own goes on to advise a restart, which is not needed here.
        shell.register_magic_function(shell.pip, "line", "pip")
        for advice in ("To exit: use", "This is now an optional IPython functionality"):
            warnings.filterwarnings("ignore", advice)
        return shell

    def execute(self, code: str, count: int) -> list[BaseException]:
        """Runs a cell. Gives the errors that it ran into, with the one that ended it first."""
        self.shown = []
        self.awaiter.interrupted = False
        self.execution_count = count
        result = self.run_cell(code.removeprefix("\ufeff"), store_history=True)
        # IPython 9 keeps a copy of all output.
        getattr(self.history_manager, "outputs", {}).clear()
        if self.awaiter.interrupted and isinstance(result.error_in_exec, asyncio.CancelledError):
            return [KeyboardInterrupt().with_traceback(result.error_in_exec.__traceback__)]
        raised = (result.error_before_exec, result.error_in_exec)
        errors = {id(each): each for each in (*raised, *self.shown) if each is not None}
        self.shown = []
        # Scripts often end with sys.exit(main()).
        return [each for each in errors.values() if not isinstance(each, SystemExit) or each.code]

    def showtraceback(self, exc_tuple: Any = None, *details: object, **options: object) -> None:
        if (error := (exc_tuple or sys.exc_info())[1]) is not None:
            self.shown.append(error)

    def showsyntaxerror(self, *details: object, **options: object) -> None:
        self.showtraceback()

    def system(self, command: str) -> None:
        """Runs `!command`. IPython's way would merge its two streams and swallow an interrupt."""
        script = self.var_expand(command, depth=1)
        self._run_program([shutil.which("bash") or "/bin/sh", "-c", script])

    def pip(self, line: str) -> None:
        """Runs pip for this interpreter: %pip install NAME"""
        self._run_program(["/bin/sh", "-c", f"{shlex.quote(sys.executable)} -m pip {line}"])

    def _run_program(self, arguments: list[str]) -> None:
        self.user_ns["_exit_code"] = subprocess.run(arguments, check=False).returncode
        packages.refresh()

    def ask_exit(self) -> None:
        raise SystemExit

    def enable_gui(self, gui: str | None = None) -> None:
        """`%matplotlib inline` calls this. There is no window to run a loop for."""
