import pytest

from support.api import connect


@pytest.fixture
def api(server):
    with connect(server) as client:
        yield client
