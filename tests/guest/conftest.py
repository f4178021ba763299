"""A bare sandpen-init, with the test as its host."""

import os

import pytest

from support.door import Door
from support.server import IMAGES


@pytest.fixture(scope="session")
def image(request):
    root = IMAGES / "minimal" / "rootfs"
    if not root.exists():
        request.getfixturevalue("client").images.build("minimal")
    return root


@pytest.fixture
def open_door(tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("namespaces and mounts need root")
    doors = []

    def start(root):
        doors.append(Door(tmp_path_factory.mktemp("scratch"), root))
        assert doors[-1].greet() == 1
        return doors[-1]

    yield start
    assert [door.close() for door in doors] == [0] * len(doors)


@pytest.fixture
def door(open_door, image):
    return open_door(image)
