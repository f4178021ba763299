"""The server chooses the ids of users' images, and may give one the id of an image of Sandpen's."""

import pytest

from support.server import IMAGES


@pytest.mark.both_kinds
def test_a_users_image_never_stands_in_for_a_stock_image_or_a_tool(start_server):
    server = start_server("--emulate")
    for name in ("minimal", "criu", "kernel"):
        if (IMAGES / name).exists():
            (server.home / "user-images" / (IMAGES / name).resolve().name / "rootfs").mkdir(
                parents=True
            )
    with server.client() as client, client.sandboxes.create(image="minimal", memory_mib=64) as sbx:
        sbx.pause()
        assert sbx.exec("echo real").stdout == "real\n"
