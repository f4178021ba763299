from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from support.server import PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 1000 / 2)


@pytest.fixture
def page(page):
    """Fails the test if a script throws, or if the browser had to enforce the page's policy."""
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    assert not faults


@pytest.fixture
def visit(page, server, cli):
    """`visit(path, key)` opens a page of the console, signed in by `sandpen console`."""

    def open_page(path="", key=server.api_key):
        env = {**server.env, "SANDPEN_API_KEY": key}
        address = cli("console", "--no-browser", env=env, check=True).stdout.strip()
        page.goto(address.replace("#", f"{path}#"))
        return page

    return open_page


@pytest.fixture
def new_key(client, request):
    """Makes a key in a project of its own, and revokes it afterwards."""
    with ExitStack() as keys:

        def create(**options):
            name = request.node.originalname[:60]
            key = client.keys.create(name, project=name, **options)
            keys.callback(client.keys.revoke, key.id)
            return key

        yield create
