"""`./dev demo agents`, run from the sources."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from support.programs import run_python
from support.server import PATIENCE_SECONDS, REPOSITORY

DEMO = REPOSITORY / "examples/demo/newsroom.py"
CHECKED = "= 73,550. The draft's total is right."


def homes():
    return set(Path("/var/tmp").glob("sandpen-demo-*"))


def test_with_no_terminal_the_demo_says_that_it_plays_the_approver(programs):
    before = homes()
    finished = run_python(DEMO, env=os.environ)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    rest = finished.stdout
    for step in (
        "is a script",
        "Researcher hands work to Writer",
        "is pending",
        "The agents are: Writer, Researcher.",
        "plays the approver",
        "Writer hands work to Fact Checker",
        CHECKED,
    ):
        _, found, rest = rest.partition(step)
        assert found, f"no {step!r} in its place:\n{finished.stdout}"
    assert homes() <= before


@pytest.mark.parametrize(
    ("typed", "ending"),
    [pytest.param(b"y\n", CHECKED, marks=pytest.mark.slow), (b"\n", "this is unchecked")],
)
def test_on_a_terminal_the_person_decides(programs, typed, ending):
    env = {**os.environ, "PYTHONPATH": str(REPOSITORY / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", 0) as keys, open(terminal, "rb") as stdin:
        keys.write(typed)
        finished = subprocess.run(
            [sys.executable, DEMO],
            env=env,
            stdin=stdin,
            capture_output=True,
            text=True,
            timeout=5 * PATIENCE_SECONDS,
            check=False,
        )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "Approve? [y/N]" in finished.stdout and "plays the approver" not in finished.stdout
    assert ending in finished.stdout
