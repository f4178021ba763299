"""Here the server and E2B's SDKs run in a network namespace with no route out."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support.internet import OTHER_PUBLIC, PUBLIC, Internet
from support.server import NO_MIRRORS, PROGRAMS, REPOSITORY, Server
from support.sites import Echo, Site

SDKS = REPOSITORY / ".dev/e2b"
HERE = Path(__file__).parent


class Names(dict):
    """As browsers do, and glibc does not."""

    def get(self, name):
        return ["127.0.0.1"] if name.endswith(".localhost") else super().get(name)


@pytest.fixture(scope="package")
def internet(programs):
    with closing(Internet()) as world:
        world.names = Names({"api.example.org": [PUBLIC], "other.example.net": [OTHER_PUBLIC]})
        world.listen(7, Echo)
        world.listen(443, Site, tls=world.authority.context(*world.names))
        yield world


@pytest.fixture(scope="package")
def server(internet):
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "no_proxy"), "")
    with closing(Server("--emulate", env=proxies)) as shared:
        (shared.home / "sandpen.conf").write_text(
            f"[egress]\nauthorities = {internet.authority.path}\n[mirrors]\n"
            + "".join(f"{name} = none\n" for name in NO_MIRRORS)
        )
        yield internet.host.call(shared.start)


def installed(path):
    if not (SDKS / path).exists():
        pytest.skip(f"{SDKS / path} is missing: ./dev test installs it")
    return SDKS / path


@pytest.fixture
def run(internet, server, tmp_path):
    """Runs a program as a user would: after `eval "$(sandpen env --e2b)"`."""

    def run_program(*command, **options):
        env = {k: v for k, v in server.env.items() if not k.lower().endswith("_proxy")}
        env["PYTHONPATH"] = f"{REPOSITORY}/python:{REPOSITORY}/examples/demo"
        env["PATH"] = f"{PROGRAMS}:{env['PATH']}"
        env["E2B_DEBUG"] = "true"
        script = 'set -e; settings=$(sandpen env --e2b); eval "$settings"; exec "$@"'
        internet.queries.clear()
        done = internet.host.call(
            subprocess.run,
            ["sh", "-c", script, "sh", *command],
            env=env,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
            **options,
        )
        assert done.returncode == 0, (
            f"{done.stdout[-3000:]}{done.stderr[-6000:]}{server.log()[-2000:]}"
        )
        assert not [name for name in internet.queries if "e2b" in name.split(".")]
        return done.stdout

    return run_program


@pytest.fixture
def python(run):
    """`python("files.reading")` calls that function of programs/files.py."""

    def call(function, *arguments, environment="python"):
        module, name = function.split(".")
        program = f"import sys; sys.path[0] = '{HERE}/programs'; import {module}; "
        program += f"{module}.{name}(*sys.argv[1:])"
        return run(installed(f"{environment}/bin/python"), "-B", "-c", program, *arguments)

    return call


@pytest.fixture
def node(run, tmp_path):
    """Debian's Node is older than the SDK takes, and Playwright brings a newer one."""
    import playwright

    os.symlink(installed("node/node_modules"), tmp_path / "node_modules")
    program = shutil.copy(HERE / "programs/sdk.mjs", tmp_path)
    return lambda name: run(Path(playwright.__file__).parent / "driver/node", program, name)
