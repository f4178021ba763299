import json
import os
import subprocess
import sys
from textwrap import dedent

import pytest

from support.server import PROGRAMS


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files, given as {name: text or bytes}, into the working folder."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode()
            (tmp_path / name).write_bytes(data)
        return tmp_path

    return write


@pytest.fixture
def command():
    """Runs `sandpen check`, with no server. `report` has what --json printed."""

    def run(*arguments, **variables):
        env = {**os.environ, "SANDPEN_PYTHON": sys.executable, **variables}
        words = [PROGRAMS / "sandpen", "check", *map(str, arguments)]
        finished = subprocess.run(words, env=env, capture_output=True, text=True)
        if "--json" in arguments and finished.stdout:
            finished.report = json.loads(finished.stdout)
        return finished

    return run
