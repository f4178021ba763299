import time
from contextlib import ExitStack

import pytest

from sandpen import Client
from support.account import unique
from support.api import connect


@pytest.fixture
def api(server):
    with connect(server) as client:
        yield client


@pytest.fixture(autouse=True)
def _clear_of_midnight():
    """Daily sums start afresh then."""
    left = -time.time() % 86400
    time.sleep(left if left < 60 else 0)


@pytest.fixture
def new_client(server, client):
    """Gives a client with a new key, by default in a project of its own, which is emptied after."""
    with ExitStack() as stack:
        projects = set()

        def create(**settings):
            key = client.keys.create(unique("test"), **{"project": unique("project"), **settings})
            projects.add(key.project)
            return stack.enter_context(Client(server.url, key.secret))

        yield create
        for each in client.sandboxes.list():
            if each.project in projects:
                client.sandboxes.connect(each.id).stop()
