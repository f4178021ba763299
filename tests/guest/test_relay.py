"""Connections into the sandbox, through a bare sandpen-init."""

import errno
import struct

import pytest

from support import door as wire
from support.door import Refused, frame

CONNECT = 112
SERVER = """
import fcntl, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
listener = socket.create_server((sys.argv[1], 8000), family=family)
print("ready", flush=True)
peer, _ = listener.accept()
exec(sys.argv[2])
"""


def serve(door, address, source):
    """The streams of a server's command, and of a connection to it."""
    command = door.start(["python3", "-c", SERVER, address, source], user="root")
    assert [door.next(command)[0] for _ in range(2)] == [wire.STARTED, wire.OUTPUT]
    stream = door.open(CONNECT, struct.pack(">I", 8000))
    assert door.next(stream)[0] == wire.STARTED
    return command, stream


def output(door, command):
    return b"".join(body[13:] for kind, body in door.finish(command) if kind == wire.OUTPUT)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_the_answer_follows_the_end_of_the_question(door, address):
    _, stream = serve(door, address, "peer.sendall(peer.makefile('rb').read() * 500_000)")
    door.write(frame(stream, wire.DATA, b"abc") + frame(stream, wire.END))
    *data, last = door.finish(stream)
    assert b"".join(body for _, body in data) == b"abc" * 500_000
    assert last == (wire.END, b"")


def test_the_host_may_send_after_the_sandbox_has_ended(door):
    source = "peer.shutdown(socket.SHUT_WR); print(peer.makefile().read())"
    command, stream = serve(door, "127.0.0.1", source)
    assert door.next(stream) == (wire.END, b"")
    door.write(frame(stream, wire.DATA, b"late") + frame(stream, wire.END))
    assert door.finish(stream) == []
    assert b"late" in output(door, command)


def test_closing_the_stream_resets_the_socket(door):
    command, stream = serve(door, "127.0.0.1", "peer.recv(1)")
    door.write(frame(stream, wire.CLOSE))
    assert b"ConnectionResetError" in output(door, command)


def test_a_reset_and_a_refusal_are_errors(door):
    source = "peer.recv(1); peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b'\\1' + bytes(7))"
    _, stream = serve(door, "127.0.0.1", source)
    door.write(frame(stream, wire.DATA, b"x"))
    with pytest.raises(Refused, match=str(errno.ECONNRESET)):
        door.finish(stream)
    with pytest.raises(Refused, match=str(errno.ECONNREFUSED)):
        door.call(CONNECT, struct.pack(">I", 8001))
    with pytest.raises(Refused, match=str(errno.EPROTO)):
        door.call(CONNECT, struct.pack(">I", 1 << 16))
