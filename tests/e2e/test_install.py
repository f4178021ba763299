"""`pip install .` is all the set-up there is."""

import shutil
import subprocess
import sys

import pytest

from support.server import REPOSITORY

PROGRAM = """
from sandpen import Sandbox
from sandpen.tools import sandbox_tools
with Sandbox.create() as sbx:
    print(sandbox_tools(sbx)[0]("python3 -c 'import numpy; print(numpy.int8(42))'"))
try:
    import sandpen.crewai
except ImportError as error:
    print(error)
"""


def copy_of_the_source(destination):
    ignored = shutil.ignore_patterns(".*", "build", "build[-_]*", "__pycache__")
    return shutil.copytree(REPOSITORY, destination, symlinks=True, ignore=ignored)


@pytest.mark.slow
def test_a_fresh_install_runs_a_sandbox_with_no_set_up(new_home, tmp_path):
    venv = tmp_path / "a venv"
    home = new_home()
    env = {name: value for name, value in home.env.items() if name != "SANDPEN_PROGRAMS"}

    def run(*command, cwd=tmp_path):
        finished = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return finished.stdout

    run(sys.executable, "-m", "venv", venv)
    source = copy_of_the_source(tmp_path / "source")
    run(venv / "bin/python", "-m", "pip", "install", ".", cwd=source)
    shutil.rmtree(source)
    [home.programs] = venv.glob("lib/*/site-packages/sandpen/_bin")

    output = run(venv / "bin/python", "-c", PROGRAM)
    assert output.startswith("Exit code: 0\nstdout:\n42\n")
    assert "pip install '.[crewai]'" in output
    assert home.pid("server")
    assert run(venv / "bin/sandpen", "run", "--image", "minimal", "--", "echo", "hi") == "hi\n"
    assert "0 violations" in run(venv / "bin/sandpen", "check", REPOSITORY / "examples")
    builder = subprocess.run(
        [home.programs / "sandpen-build-image"], capture_output=True, text=True
    )
    assert builder.stderr.startswith("Usage")
    assert (home.programs.parent / "py.typed").exists()
