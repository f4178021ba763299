from contextlib import closing

import pytest

from support.scripted_server import ScriptedServer


@pytest.fixture
def scripted():
    with closing(ScriptedServer()) as server:
        yield server


@pytest.fixture
def default_server(server, monkeypatch):
    """Makes the shared server the one that calls without a client find."""
    monkeypatch.setenv("SANDPEN_URL", server.url)
    monkeypatch.setenv("SANDPEN_API_KEY", server.api_key)
    return server
