import subprocess
from contextlib import ExitStack, closing

import pytest

from support.scripted_server import ScriptedServer
from support.server import PROGRAMS


@pytest.fixture(scope="module")
def scripted():
    with closing(ScriptedServer()) as server:
        yield server


@pytest.fixture(scope="module")
def scripted_cli(cli, scripted):
    """Runs `sandpen` against a server that gives `answer` to every request."""

    def run(answer, *arguments, **options):
        scripted.requests.clear()
        scripted.answer = answer if callable(answer) else lambda request: answer
        return cli(*arguments, **{"env": {"SANDPEN_URL": scripted.url}, **options})

    return run


@pytest.fixture
def start_cli(server):
    """Starts `sandpen` against the shared server, and kills it when the test ends."""
    with ExitStack() as processes:

        def start(*arguments, **options):
            pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            command = [PROGRAMS / "sandpen", *map(str, arguments)]
            process = subprocess.Popen(command, **{"env": server.env, **pipes, **options})
            processes.enter_context(process)
            processes.callback(process.kill)
            return process

        yield start
