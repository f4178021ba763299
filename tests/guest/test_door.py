"""sandpen-init against a host that restarts, stalls or breaks the protocol."""

import errno
import random
import struct
import subprocess

import pytest

from support import door as wire
from support.door import Refused, file_request, frame, process_request
from support.server import PROGRAMS, wait_until


def refusal(door, stream):
    with pytest.raises(Refused) as caught:
        door.finish(stream)
    return caught.value.args[0]


def started(door, source, **options):
    stream = door.start(source, **options)
    assert door.next(stream)[0] == wire.STARTED
    return stream


def sleepers(door):
    return sorted(door.run("ps -o args= -C sleep")[1].splitlines())


def test_it_refuses_to_run_outside_a_sandbox():
    result = subprocess.run([PROGRAMS / "sandpen-init"], capture_output=True, check=False)
    assert (result.returncode, b"first process" in result.stderr) == (2, True)


def test_a_host_with_no_common_version_is_told_so(door):
    assert door.greet(versions=(2, 9)) == 0
    assert door.greet(versions=(1, 9)) == 1


def test_a_new_host_ends_foreground_commands_and_finds_background_ones(door):
    started(door, ["sleep", "100"])
    started(door, ["yes"])
    background = started(door, "echo kept; exec sleep 200", flags=wire.BACKGROUND)
    door.greet()
    wait_until(lambda: sleepers(door) == ["sleep 200"], "only the background command runs")
    [(_, output)] = door.call(wire.READ_OUTPUT, process_request(background))
    assert output.endswith(b"kept\n")


@pytest.mark.parametrize("cut", [1, 4, 9, 12, -1])
def test_half_a_frame_from_a_dead_host_is_never_acted_on(door, cut):
    door.write(frame(1, wire.MKDIR, file_request("made"))[:cut])
    door.greet()
    assert door.run("ls") == (0, "")


@pytest.mark.parametrize(
    "breach",
    [
        b"garbage that is no frame",
        frame(0, wire.DATA),
        frame(1, wire.CREDIT, struct.pack(">I", wire.WINDOW)),
        frame(1, wire.WELCOME),
        frame(1, wire.DATA, bytes(wire.MAX_PAYLOAD)) * 16,
    ],
    ids=["garbage", "stream 0", "too much credit", "wrong type", "past the window"],
)
def test_a_breach_of_protocol_asks_for_a_new_handshake(door, breach):
    started(door, ["sleep", "100"])
    door.write(breach)
    assert door.next(0) == (wire.RESYNC, b"")
    door.greet()
    wait_until(lambda: sleepers(door) == [], "the command has ended")


def test_random_requests_are_each_answered(door):
    generator = random.Random(1)
    samples = [file_request("a"), file_request("a/b", other="c", depth=2), process_request(1)]
    for _ in range(400):
        payload = bytearray(generator.choice(samples))
        payload[generator.randrange(len(payload))] = generator.choice([0, 1, 97, 255])
        kind = generator.choice([*range(64, 72), *range(96, 103), *range(104, 108), 255])
        more = [(generator.choice([wire.DATA, wire.ENTRY]), bytes(payload)), (wire.END,)]
        stream = door.open(kind, payload, *more)
        while (answer := door.next(stream))[0] != wire.CLOSE:
            last = answer
        assert last[0] in (wire.DONE, wire.ERROR)
        assert b"killed" not in last[1]
    assert door.run("echo alive") == (0, "alive\n")


def test_bad_requests_are_refused_by_number(door):
    assert refusal(door, door.open(200, b"")) == errno.ENOSYS
    assert refusal(door, door.open(wire.RUN, b"short")) == errno.EPROTO
    assert refusal(door, door.open(wire.WAIT, process_request(12345))) == errno.ESRCH
    assert refusal(door, door.start("true", user="nosuch")) == errno.EUSERS
    running = started(door, ["sleep", "100"])
    assert refusal(door, door.open(wire.RUN, process_request(running))) == errno.EEXIST
    assert refusal(door, door.open(wire.READ_OUTPUT, process_request(running))) == errno.EINVAL
    assert refusal(door, door.open(wire.RESIZE, process_request(running))) == errno.ENOTTY
    assert refusal(door, door.open(wire.SIGNAL, process_request(running, 0, 99))) == errno.EINVAL


def test_an_uploaded_tree_cannot_climb_out(door):
    def folder(path):
        return wire.ENTRY, wire.string(path) + wire.string("") + struct.pack(">BI16x", 1, 0o755)

    upload = door.open(wire.WRITE_TREE, file_request("in"), folder(""), folder("../out"))
    assert refusal(door, upload) == errno.EPROTO
    assert door.run("ls") == (0, "in\n")


def test_a_stalled_stream_keeps_to_its_window_and_holds_up_nothing(door):
    stalled = started(door, ["yes"], timeout_ms=500)
    [(_, ending)] = door.call(wire.WAIT, process_request(started(door, ["sleep", "0.1"])))
    assert ending[0] == 0
    wait_until(lambda: door.run("pgrep yes")[0] == 1, "the timeout has fired")
    assert 0 < sum(len(payload) + 64 for _, payload in door.inbox[stalled]) <= wire.WINDOW
    kind, ending = door.finish(stalled)[-1]
    assert (kind, ending[:2]) == (wire.EXIT, bytes([137, True]))


def test_running_commands_and_open_streams_have_limits(door):
    commands = [started(door, ["sleep", "100"]) for _ in range(256)]
    assert refusal(door, door.start(["true"])) == errno.EMFILE
    door.call(wire.SIGNAL, process_request(commands[0], 0, 9))
    door.finish(commands[0])
    assert door.run(["true"]) == (0, "")
    for command in [*commands[1:], commands[1], commands[1]]:
        door.open(wire.WAIT, process_request(command))
    assert refusal(door, door.open(wire.STAT, file_request(""))) == errno.EMFILE


def test_the_last_32_ended_background_commands_are_kept(door):
    commands = []
    for code in range(34):
        commands.append(door.start(f"exit {code}", flags=wire.BACKGROUND))
        door.finish(commands[-1])
    wait_until(
        lambda: door.run("pgrep -cx sandpen-init")[1] == "2\n", "their supervisors have gone"
    )
    assert refusal(door, door.open(wire.WAIT, process_request(commands[1]))) == errno.ESRCH
    assert door.call(wire.WAIT, process_request(commands[2]))[0][1][0] == 2


def test_a_kill_reaches_what_an_ended_foreground_command_left(door):
    command = door.start("setsid sleep 100 >/dev/null 2>&1 &")
    door.finish(command)
    wait_until(lambda: sleepers(door) == ["sleep 100"], "the leftover runs")
    door.call(wire.SIGNAL, process_request(command, 0, 9))
    assert sleepers(door) == []


def test_an_empty_image_serves_files_and_static_programs(open_door, tmp_path):
    door = open_door(tmp_path)
    door.call(wire.WRITE, file_request("note"), (wire.DATA, b"text"), (wire.END,))
    assert door.call(wire.READ, file_request("/workspace/note")) == [(wire.DATA, b"text")]
    assert b"localhost" in door.call(wire.READ, file_request("/etc/hosts"))[0][1]
    assert door.run(["/init"])[0] == 2
    assert door.run("true") == (127, "/bin/sh: No such file or directory\n")


def test_without_bash_or_passwd_a_script_goes_to_sh(door):
    door.run("rm /bin/bash /etc/passwd /etc/group", user="root")
    assert door.run("echo $0 $(id -u) $HOME") == (0, "sh 1000 /workspace\n")
    assert door.run("id -u", user="root") == (0, "0\n")
