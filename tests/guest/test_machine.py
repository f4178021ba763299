"""REFRESH in a guest that shares the host's kernel."""

import errno
import struct
import time

import pytest

from support.door import Refused, string

REFRESH = 88


def test_a_refresh_adds_the_new_name_and_leaves_the_kernel_alone(door):
    name = door.run("hostname; echo '192.0.2.1 mine' >>/etc/hosts", user="root")[1]
    refresh = string("copy") + struct.pack(">qI", int(time.time() * 1000), 16) + bytes(32)
    for _ in range(2):
        assert door.call(REFRESH, refresh) == []
    tail = door.run("hostname; cat /etc/hostname; tail -n 2 /etc/hosts")[1]
    assert tail == f"{name}copy\n192.0.2.1 mine\n127.0.1.1\tcopy\n"


def test_a_refresh_with_no_name_is_refused(door):
    with pytest.raises(Refused) as caught:
        door.call(REFRESH, string("") + bytes(44))
    assert caught.value.args[0] == errno.EPROTO
