import pytest

from support.previews import PORT, Viewer, start_app


@pytest.fixture(scope="session")
def viewer(client):
    return Viewer(client.preview_authority())


@pytest.fixture
def preview(sbx):
    """A preview of preview_app.py in `sbx`."""
    start_app(sbx)
    return sbx.previews.create(PORT)
