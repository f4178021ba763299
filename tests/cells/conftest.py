"""Sandboxes with IPython."""

import pytest

from support.api import connect


@pytest.fixture
def api(server):
    with connect(server) as client:
        yield client


@pytest.fixture
def notebook(new_sandbox):
    """A sandbox for one test."""
    return new_sandbox(image="default")


@pytest.fixture(scope="module")
def shared_notebook(client):
    sandbox = client.sandboxes.create(image="default")
    yield sandbox
    sandbox.stop()


@pytest.fixture
def run(shared_notebook):
    """Runs a cell in a context that the module's tests share, as starting one takes a second."""
    return shared_notebook.interpreter.run
