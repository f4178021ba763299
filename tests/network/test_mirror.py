"""The one test that leaves the machine: pip, to wherever the host gets its own packages."""

from contextlib import closing

import pytest

from support.server import Server

INSTALL = "pip install --no-deps --no-cache-dir --disable-pip-version-check --retries 1 six"


def test_a_real_pip_install_works_and_fails_clearly_with_the_internet_off(programs):
    with closing(Server()) as server:
        (server.home / "sandpen.conf").unlink()
        with server.start().client() as client, client.sandboxes.create() as sandbox:
            online = sandbox.exec(f"{INSTALL} --target online")
            if "egress." in (online.blocked_message or ""):
                pytest.skip(f"this host's mirror needs a setting: {online.blocked_message}")
            assert sandbox.files.exists("online/six.py"), online.stderr
            sandbox.network.set(internet=False)
            offline = sandbox.exec(f"{INSTALL} --target offline")
    assert offline.exit_code == 1
    assert "internet is off" in offline.blocked_message
