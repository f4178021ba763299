"""Here `server`, and so `client`, `new_sandbox` and `cli`, are inside a private internet."""

from contextlib import ExitStack, closing

import pytest

from support.internet import OTHER_PUBLIC, PUBLIC, Authority, Internet
from support.sites import Echo, Proxy, Site

NAMES = ("api.example.org", "www.example.org", "other.example.net")


@pytest.fixture(scope="package")
def internet(programs):
    with closing(Internet()) as world:
        world.listen(7, Echo)
        world.listen(7, Echo, namespace=world.host)
        world.listen(80, Site)
        world.listen(443, Site, tls=world.authority.context(*NAMES))
        world.listen(8443, Site, tls=Authority(world.folder, "stranger").context(*NAMES))
        world.listen(3128, type("Proxy", (Proxy,), {"outside": world.outside}))
        yield world


@pytest.fixture(autouse=True)
def _fresh_records(internet):
    internet.names = {name: [PUBLIC if name.endswith("org") else OTHER_PUBLIC] for name in NAMES}
    for record in (internet.queries, Site.seen, Proxy.tunnels):
        record.clear()


@pytest.fixture(scope="package")
def server(internet):
    with closing(internet.server()) as shared:
        yield internet.host.call(shared.start)


@pytest.fixture(scope="package")
def client(server):
    with server.client() as shared:
        yield shared


@pytest.fixture
def cli(server):
    return server.cli


@pytest.fixture
def start_server(internet):
    """Starts a private server, with the keywords of `Internet.server`."""
    with ExitStack() as servers:
        yield lambda **settings: internet.host.call(
            servers.enter_context(closing(internet.server(**settings))).start
        )


@pytest.fixture
def reach():
    """`reach(sandbox, host)` tries the echo port. Its stdout is "hello" if it got through."""
    probe = (
        "import socket, sys\n"
        "print(socket.create_connection((sys.argv[1], sys.argv[2]), 20).recv(5).decode(), end='')"
    )
    return lambda sandbox, host, port=7: sandbox.exec(["python3", "-c", probe, host, str(port)])
