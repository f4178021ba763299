"""The host's end of the door, written from docs/door.md, and a bare sandpen-init to use it on."""

import os
import select
import struct
import subprocess
from collections import defaultdict, deque

from support.server import PATIENCE_SECONDS, PROGRAMS

HELLO, WELCOME, RESYNC, CREDIT, CLOSE = range(1, 6)
DONE, ERROR, DATA, END, STARTED, OUTPUT, EXIT, ENTRY, CHANGE = range(16, 25)
RUN, WAIT, READ_OUTPUT, INPUT, SIGNAL, RESIZE = range(64, 70)
READ, WRITE, STAT, LIST, MKDIR, REMOVE, RENAME, WATCH, READ_TREE, WRITE_TREE = range(96, 106)
BACKGROUND, FOLLOW, CLOSE_INPUT = 1, 2, 4

WINDOW = 256 << 10
MAX_PAYLOAD = 64 << 10
MAGIC = b"sandpen door"

# Everything that init writes lands on a tmpfs that ends with it.
ENTER = """
mount -t tmpfs scratch "$1" && cd "$1" && mkdir upper work root
mount -t overlay overlay -o "lowerdir=$2,upperdir=upper,workdir=work" root
mkdir -p root/proc root/dev/pts && cp "$3" root/init && touch root/dev/null
mount -t proc proc root/proc && mount --bind /dev/null root/dev/null
mount -t devpts -o newinstance,ptmxmode=666 devpts root/dev/pts && ln -s pts/ptmx root/dev/ptmx
exec env -i "$(command -v chroot)" root /init 3<&0 4>&1 <>/dev/null >&0
"""


def string(text):
    encoded = os.fsencode(text)
    return struct.pack(">I", len(encoded)) + encoded + b"\0"


def frame(stream, kind, payload=b""):
    return struct.pack(">IIB", len(payload), stream, kind) + payload + b"\xa5"


def process_request(process, flags=0, value=0):
    return struct.pack(">QIQ", process, flags, value)


def file_request(path, *, user="", other="", flags=0, depth=0, length=2**63):
    fields = struct.pack(">IIIQQ", flags, 0, depth, 0, length)
    return string(user) + string(path) + string(other) + fields


def command(source, *, user="", timeout_ms=0):
    argv = [source] if isinstance(source, str) else source
    fields = struct.pack(">BIQI", isinstance(source, str), 0, timeout_ms, len(argv))
    return string(user) + string("") + fields + b"".join(map(string, argv)) + bytes(4)


class Refused(Exception):
    """A MESSAGE_ERROR. Its arguments are the number and the text."""


class Door:
    def __init__(self, scratch, image):
        isolate = ["unshare", "--mount", "--pid", "--uts", "--net", "--ipc", "--kill-child"]
        self.process = subprocess.Popen(
            [*isolate, "sh", "-ec", ENTER, "sh", scratch, image, PROGRAMS / "sandpen-init"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.last_stream = -1
        self.input = bytearray()
        self.inbox = defaultdict(deque)

    def close(self):
        """Closes the door, and gives init's exit status."""
        self.process.stdin.close()
        try:
            return self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
            self.process.stdout.close()

    def write(self, data):
        self.process.stdin.write(data)

    def fill(self):
        assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], "init is silent"
        data = self.process.stdout.read(1 << 20)
        assert data, "init has exited"
        self.input += data

    def greet(self, *, versions=(1, 1)):
        """Starts a conversation, and gives the version that the guest chose."""
        nonce = os.urandom(8)
        hello = frame(0, HELLO, MAGIC + nonce + struct.pack(">II", *versions))
        self.write(bytes(MAX_PAYLOAD + 10) + hello)
        while (at := self.input.find(MAGIC + nonce)) < 0 or len(self.input) < at + 29:
            self.fill()
        (version,) = struct.unpack_from(">I", self.input, at + 20)
        del self.input[: at + 29]
        self.inbox.clear()
        return version

    def next(self, stream):
        """The stream's next frame, as (type, payload). Gives no credit back."""
        while not self.inbox[stream]:
            while len(self.input) < 9 or len(self.input) < 10 + int.from_bytes(self.input[:4]):
                self.fill()
            length, to, kind = struct.unpack_from(">IIB", self.input)
            assert self.input[9 + length] == 0xA5
            self.inbox[to].append((kind, bytes(self.input[9 : 9 + length])))
            del self.input[: 10 + length]
        return self.inbox[stream].popleft()

    def open(self, kind, payload, *messages):
        self.last_stream += 2
        self.write(b"".join(frame(self.last_stream, *m) for m in [(kind, payload), *messages]))
        return self.last_stream

    def finish(self, stream):
        """The rest of a stream's messages, up to DONE."""
        messages = []
        while (message := self.next(stream))[0] not in (DONE, ERROR):
            if message[0] != CREDIT:
                messages.append(message)
                self.write(frame(stream, CREDIT, struct.pack(">I", len(message[1]) + 64)))
        assert self.next(stream) == (CLOSE, b"")
        if message[0] == ERROR:
            raise Refused(int.from_bytes(message[1][:4]), os.fsdecode(message[1][8:-1]))
        return messages

    def call(self, kind, payload, *messages):
        return self.finish(self.open(kind, payload, *messages))

    def start(self, source, *, flags=CLOSE_INPUT, **options):
        """Starts a command. Its stream's number is its id too."""
        request = process_request(self.last_stream + 2, flags)
        return self.open(RUN, request, (DATA, command(source, **options)), (END,))

    def run(self, source, **options):
        """The exit code, and both outputs together."""
        *outputs, (kind, ending) = self.finish(self.start(source, **options))[1:]
        assert kind == EXIT
        return ending[0], b"".join(payload[13:] for _, payload in outputs).decode()
