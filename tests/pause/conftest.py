from contextlib import ExitStack

import pytest


@pytest.fixture
def fork():
    """`fork(sandbox, ...)` forks, and stops the copies afterwards."""
    with ExitStack() as copies:

        def make(sandbox, *arguments, **options):
            made = sandbox.fork(*arguments, **options)
            for each in made:
                copies.callback(each.stop)
            return made

        yield make


@pytest.fixture
def own(start_server):
    """`own(*flags, **options)` gives a private server and a sandbox on it."""
    with ExitStack() as clients:

        def start(*flags, **options):
            server = start_server("--emulate", *flags)
            client = clients.enter_context(server.client())
            return server, client.sandboxes.create(image="minimal", **options)

        yield start
