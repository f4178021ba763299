"""Contexts, and what becomes of their variables when a cell is stopped or its process dies."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from sandpen import ConflictError, NotFoundError, SandpenError
from support.server import wait_until

SLEEP = "import time; print('begun'); time.sleep(600)"


@contextmanager
def running(sandbox, code=SLEEP, **options):
    """Gives the future of a cell that has printed something."""
    begun = threading.Event()
    with ThreadPoolExecutor() as pool:
        options = {"timeout_seconds": 60, "on_stdout": lambda _: begun.set(), **options}
        cell = pool.submit(sandbox.interpreter.run, code, **options)
        assert begun.wait(60)
        yield cell


def is_running(sandbox, command):
    return sandbox.exec(["pgrep", "-fx", command]).exit_code == 0


def test_contexts_are_independent(notebook):
    cells = notebook.interpreter
    assert [(each.id, each.state) for each in cells.contexts()] == [("default", "stopped")]
    notebook.files.mkdir("sub folder")
    other = cells.create_context(cwd="sub folder", env={"WHO": "other"})
    assert (other.cwd, other.state, other.language) == ("/workspace/sub folder", "idle", "python")

    where = "import os; (os.getcwd(), os.getenv('WHO'), 'x' in globals())"
    with running(notebook, f"x = 1; {SLEEP}") as busy:
        assert cells.run(where, context=other).text == "('/workspace/sub folder', 'other', False)"
        assert [each.state for each in cells.contexts()] == ["busy", "idle"]
        cells.interrupt()
    cell = busy.result()
    assert (cell.error.name, cell.interrupted, cell.outcome) == (
        "KeyboardInterrupt",
        True,
        "failed",
    )
    assert cells.run(where).text == "('/workspace', None, True)"

    cells.run("x = 2", context=other)
    assert cells.restart(other).execution_count == 0
    cell = cells.run(where, context=other.id)
    assert (cell.text, cell.state_lost) == ("('/workspace/sub folder', 'other', False)", False)
    cells.run("import subprocess; subprocess.Popen(['setsid', 'sleep', '77'])", context=other)
    wait_until(lambda: is_running(notebook, "sleep 77"), "the child runs")
    cells.remove_context(other)
    wait_until(lambda: not is_running(notebook, "sleep 77"), "the child has ended")
    assert [each.id for each in cells.contexts()] == ["default"]

    cells.remove_context("default")
    assert cells.run("x").error.name == "NameError"


def test_a_mistake_about_a_context_names_its_cause(shared_notebook):
    cells = shared_notebook.interpreter
    for call in (cells.restart, cells.interrupt, cells.remove_context):
        with pytest.raises(NotFoundError, match="no such context: absent"):
            call("absent")
    with pytest.raises(NotFoundError, match="no such context: absent"):
        cells.run("1", context="absent")
    with pytest.raises(SandpenError, match="already has this context"):
        cells.create_context("default")
    with pytest.raises(NotFoundError, match="/workspace/nowhere: No such file"):
        cells.create_context("lost", cwd="nowhere")
    assert [each.id for each in cells.contexts()] == ["default"]


def test_cells_sent_together_to_a_new_sandbox_take_turns_in_one_context(notebook):
    code = "import time; n = globals().get('n', 0); time.sleep(0.02); n += 1; print({}); n"
    with ThreadPoolExecutor(8) as pool:
        cells = list(pool.map(notebook.interpreter.run, map(code.format, range(8))))
    assert [each.stdout for each in cells] == [f"{number}\n" for number in range(8)]
    assert sorted(int(each.text) for each in cells) == list(range(1, 9))


def test_a_cell_that_never_gets_its_turn_is_not_run(shared_notebook, run):
    with running(shared_notebook):
        with pytest.raises(ConflictError, match="was not run"):
            run("never = 1", timeout_seconds=0.2)
        assert shared_notebook.processes() == []
        shared_notebook.interpreter.interrupt()
    assert run("never").error.name == "NameError"


@pytest.mark.parametrize(
    "code",
    [
        "import time; time.sleep(600)",
        "while True: pass",
        "while True: print('x' * 999)",
        "while True: display('x' * 99_999)",
        "import asyncio; await asyncio.sleep(600)",
        "import asyncio; asyncio.run(asyncio.sleep(600))",
        "import os; os.system('sleep 600')",
        "!sleep 600\nx = 0",
    ],
)
def test_a_timeout_interrupts_the_cell_and_keeps_the_variables(shared_notebook, run, code):
    cell = run(f"x = 7; print('begun')\n{code}", timeout_seconds=0.5)
    assert (cell.outcome, cell.timed_out, cell.limit) == ("timeout", True, "time")
    assert cell.stdout.startswith("begun\n") and "0.5 s" in cell.limit_message
    assert cell.error.name == "KeyboardInterrupt" and "sandpen_cells" not in cell.error.traceback
    after = run("x")
    assert (after.text, after.stdout, cell.state_lost, after.state_lost) == ("7", "", False, False)
    assert not is_running(shared_notebook, "sleep 600")


def test_an_interrupted_await_does_not_go_on_later(run):
    run("import asyncio; go = asyncio.Event(); x = 7")
    assert run("await go.wait(); x = 0", timeout_seconds=0.2).timed_out
    assert run("go.set(); await asyncio.sleep(0.05); x").text == "7"


def test_a_timeout_spares_what_earlier_cells_started(run):
    run("import subprocess, time; server = subprocess.Popen(['sleep', '88'])")
    run("mine = subprocess.Popen(['sleep', '99']); time.sleep(600)", timeout_seconds=0.5)
    assert run("(mine.wait(), server.poll())").text == "(-2, None)"


def test_a_cell_that_will_not_stop_is_killed_and_says_so(run):
    cell = run("x = 7; sum(range(1 << 60))", timeout_seconds=0.2)
    assert (cell.outcome, cell.state_lost, cell.error.name) == ("timeout", True, "InterpreterDied")
    after = run("'x' in globals()")
    assert (after.text, after.state_lost, after.execution_count) == ("False", False, 1)


@pytest.mark.parametrize(
    ("code", "how"),
    [
        ("import ctypes; ctypes.string_at(0)", "killed by SIGSEGV"),
        ("import os; os._exit(0)", "exited with code 0"),
    ],
)
def test_a_crash_says_that_state_was_lost_and_the_next_cell_works(run, code, how):
    cell = run(f"x = 7; print('last words', end=''); {code}")
    assert (cell.outcome, cell.state_lost, cell.stdout) == ("failed", True, "last words")
    assert how in cell.error.value
    after = run("'x' in globals()")
    assert (after.text, after.state_lost) == ("False", False)


def test_a_memory_kill_names_the_limit_and_spares_other_contexts(new_sandbox):
    cells = new_sandbox(image="default", memory_mib=256).interpreter
    cells.run("x = 7", context=cells.create_context("other"))
    cell = cells.run("d = b'x' * (600 << 20)")
    assert (cell.outcome, cell.limit, cell.state_lost) == ("resource_kill", "memory", True)
    assert "256 MiB" in cell.limit_message
    assert cells.run("6 * 7").text == "42"
    assert cells.run("x", context="other").text == "7"


def test_a_restart_clears_a_context_that_has_filled_the_process_table(new_sandbox):
    sandbox = new_sandbox(image="default", max_processes=32)
    code = "from subprocess import Popen\nfor _ in range(40): Popen(['sleep', '600'])"
    cell = sandbox.interpreter.run(code)
    assert (cell.outcome, cell.limit, cell.state_lost) == ("resource_kill", "processes", False)
    sandbox.interpreter.restart()
    assert not is_running(sandbox, "sleep 600")


def test_cells_start_and_run_on_a_full_disk(new_sandbox):
    sandbox = new_sandbox(image="default", disk_mib=64)
    assert sandbox.exec("head -c 100M /dev/zero >big").limit == "disk"
    cell = sandbox.interpreter.run("with open('more', 'wb') as file: file.write(bytes(9 << 20))")
    assert (cell.error.name, cell.limit, cell.state_lost) == ("OSError", "disk", False)


@pytest.mark.parametrize("victims", ["-f ' [k]ernel '", "python"])
def test_a_death_between_cells_is_reported_once_by_the_next(notebook, victims):
    cells = notebook.interpreter
    cells.run("x = 7", context=cells.create_context("mine", cwd="/tmp"))
    notebook.exec(f"pkill -9 {victims}", check=True)
    cell = cells.run("import os; (os.getcwd(), 'x' in globals())", context="mine")
    assert (cell.outcome, cell.text, cell.state_lost) == ("ok", "('/tmp', False)", True)
    assert not cells.run("1", context="mine").state_lost


def test_a_restart_ends_the_running_cell(shared_notebook):
    with running(shared_notebook) as busy:
        shared_notebook.interpreter.restart()
    assert (busy.result().outcome, busy.result().state_lost) == ("failed", True)


def test_a_cell_that_kills_its_hub_is_a_crash_like_another(run):
    cell = run("import os, time; os.kill(os.getppid(), 9); time.sleep(600)")
    assert (cell.outcome, cell.state_lost, cell.error.name) == ("failed", True, "InterpreterDied")
    assert run("6 * 7").text == "42"


def test_contexts_outlive_the_server(start_server):
    server = start_server()
    with server.client() as client:
        sandbox = client.sandboxes.create()
        sandbox.interpreter.create_context("mine")
        with running(sandbox, f"x = 7; {SLEEP}", context="mine") as busy:
            server.stop(signal.SIGKILL)
        assert isinstance(busy.exception(), SandpenError)
        server.start()
        cell = sandbox.interpreter.run("x", context="mine", timeout_seconds=30)
        assert (cell.text, cell.state_lost) == ("7", False)
        assert [each.outcome for each in sandbox.commands()] == ["ok", "failed"]


def test_an_image_without_ipython_or_python_says_what_is_missing(sbx, new_sandbox):
    for call in (lambda: sbx.interpreter.run("1"), sbx.interpreter.create_context):
        with pytest.raises(ConflictError, match="Cells need IPython") as refusal:
            call()
        assert "default image" in refusal.value.hint
    assert [each.id for each in sbx.interpreter.contexts()] == ["default"]
    with pytest.raises(ConflictError, match="no python3 on its PATH"):
        new_sandbox(env={"PATH": "/usr/sbin"}).interpreter.run("1")


def test_an_interpreter_that_cannot_start_gives_its_last_words(sbx):
    sbx.exec("echo 'raise OSError(\"broken\")' >$(python3 -m site --user-site)/IPython.py")
    with pytest.raises(SandpenError, match="could not start: OSError: broken"):
        sbx.interpreter.run("1")
