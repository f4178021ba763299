import os

import pytest


@pytest.fixture
def name():
    """One that no other test has."""
    return f"t{os.urandom(6).hex()}"


@pytest.fixture
def import_bytes(client, name, tmp_path):
    """Imports an archive, by default to the shared server and under the test's name."""

    def load(archive, to=client, called=name, **options):
        (tmp_path / "archive").write_bytes(archive)
        return to.images.import_archive(called, tmp_path / "archive", **options)

    return load
