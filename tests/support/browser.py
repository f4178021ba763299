"""The distribution's Chromium, driven by Playwright. tests/conftest.py loads these fixtures."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from support.server import PATIENCE_SECONDS

# No name resolves but those of this machine, so nothing that a page or Chromium asks for leaves it.
ARGUMENTS = [
    "--no-proxy-server",
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, "
    "EXCLUDE localhost, EXCLUDE *.localhost, EXCLUDE 127.0.0.1",
]


def _trust(home, certificates):
    """The steps that `sandpen preview --authority` gives."""
    store = home / ".pki/nssdb"
    store.mkdir(parents=True)
    for number, certificate in enumerate(certificates):
        command = ["certutil", "-d", f"sql:{store}", "-A", "-t", "C,,", "-n", f"test {number}"]
        (home / "authority.crt").write_text(certificate)
        subprocess.run([*command, "-i", home / "authority.crt"], check=True)


@pytest.fixture
def new_browser(tmp_path_factory):
    """`new_browser(*certificates)` starts a Chromium that trusts those, and gives a context.

    Playwright keeps an event loop on the test's thread, so it lasts for one test only.
    """
    program = shutil.which("chromium")
    if not program or not shutil.which("certutil"):
        pytest.skip("this needs Debian's chromium and libnss3-tools")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, ExitStack() as browsers:

        def start(*certificates):
            home = tmp_path_factory.mktemp("browser")
            _trust(home, certificates)
            environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
            browser = playwright.chromium.launch(
                executable_path=program, args=ARGUMENTS, env=environment
            )
            browsers.callback(browser.close)
            context = browser.new_context()
            context.set_default_timeout(PATIENCE_SECONDS * 1000)
            return context

        yield start


@pytest.fixture
def page(new_browser, client):
    """A page in a browser that trusts the shared server's previews."""
    return new_browser(client.preview_authority()).new_page()
