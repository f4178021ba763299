"""Runs Python as a user would: in a process of its own."""

import subprocess
import sys
import textwrap

from support.server import REPOSITORY


def run_python(*arguments, env, **options):
    """Runs this interpreter with the repository's SDK on its path."""
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**env, "PYTHONPATH": str(REPOSITORY / "python"), "PYTHONDONTWRITEBYTECODE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=500,
        check=False,
        **options,
    )


def output_of(code, *, env, **options):
    """What `code` prints. It must succeed."""
    finished = run_python("-c", textwrap.dedent(code), env=env, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout
