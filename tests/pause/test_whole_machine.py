"""Everything that was running comes through a pause and a fork."""

import time

import pytest

from support import host
from support.saving import ask, await_saves, await_text, start_workload

READ_NOTES = "import sqlite3; print(*sqlite3.connect('notes.db').execute('SELECT * FROM notes'))"
WRITE_NOTES = "import sqlite3; sqlite3.connect('notes.db', timeout=0).execute('BEGIN IMMEDIATE')"


def check_everything(sandbox, digest, word):
    assert ask(sandbox, "digest") == digest
    assert ask(sandbox, f"echo?{word}") == f"{word} still here"
    sandbox.files.write(f"watched/{word}", "")
    assert ask(sandbox, "created") == word
    (terminal,) = (each for each in sandbox.processes() if each.command == ["bash"])
    terminal.write(f"echo {word}-$((kept + 1))-$(stty size)\n")
    await_text(terminal, f"{word}-42-30 100")


def test_a_busy_machine_comes_through_a_pause_a_restart_and_a_fork(own, isolation):
    server, sbx = own(memory_mib=512)
    start_workload(sbx, 200)
    terminal = sbx.spawn(["bash"], pty=True)
    terminal.resize(30, 100)
    terminal.write("kept=41; echo set-$kept\n")
    await_text(terminal, "set-41")
    digest = ask(sbx, "digest")

    paused = sbx.pause()
    assert (paused.state, paused.pause.durable) == ("paused", True)
    assert paused.pause.size_bytes > 200 << 20
    assert host.traces(server.home, sbx.id).keys() <= {"loop devices"}
    # With the launcher goes all that a restart of the host would take.
    server.stop()
    server.folder.end("launcher")
    server.start()
    assert sbx.info().state == "paused"
    assert sbx.wake().state == "running"
    check_everything(sbx, digest, "woken")
    assert "database is locked" in sbx.exec(["python3", "-c", WRITE_NOTES]).stderr

    family = [sbx, *sbx.fork(count=3)]
    assert len({ask(each, "entropy") for each in family}) == 4
    for number, each in enumerate(family):
        check_everything(each, digest, f"copy{number}")
        ask(each, f"scribble?{number}")
        ask(each, f"commit?{number}")
    digests = [ask(each, "digest") for each in family]
    assert len(set(digests)) == 4
    for number, each in enumerate(family):
        assert each.exec(["python3", "-c", READ_NOTES]).stdout == f"('a',) ('{number}',)\n"
        assert each.exec("ls watched; hostname; cat /etc/hostname").stdout.split() == [
            *(f"copy{number}", "woken"),
            *(each.id, each.id),
        ]

    for each in family[:3]:
        each.stop()
    family[3].pause()
    (grandchild,) = family[3].fork()
    check_everything(grandchild, digests[3], "grandchild")
    await_saves(server, 0)
    if isolation == "container":
        ids = {
            host.status(host.first_process(each.id))["Uid"][0] for each in (family[3], grandchild)
        }
        assert len(ids) == 2


@pytest.mark.parametrize("durable", [True, False])
def test_the_clock_is_right_from_the_first_command(sbx, durable):
    sbx.pause(durable=durable)
    time.sleep(5 if durable else 2)
    sbx.wake()
    before = time.time()
    seen = float(sbx.exec(["date", "+%s.%N"]).stdout)
    assert before - 1 < seen < time.time() + 1


@pytest.mark.both_kinds
def test_a_full_disk_comes_through_a_pause(new_sandbox):
    sbx = new_sandbox(disk_mib=64)
    assert sbx.exec("head -c 100M /dev/zero >big").limit == "disk"
    sbx.pause()
    sbx.wake()
    assert sbx.exec("rm big && echo fine >small && cat small").stdout == "fine\n"


def test_a_deleted_file_that_is_open_takes_its_room_only_once(new_sandbox):
    sbx = new_sandbox(disk_mib=64)
    script = "head -c 40M /dev/urandom >f; exec 3<f; rm f; echo ready; read; wc -c <&3"
    holder = sbx.spawn(script, stdin_open=True)
    await_text(holder, "ready")
    for _ in range(2):
        sbx.pause()
        sbx.wake()
    holder.write("\n")
    await_text(holder, str(40 << 20))
    holder.wait()
    sbx.exec("head -c 50M /dev/zero >big", check=True)


def test_streams_of_the_sdk_outlast_a_pause_without_waking_it(sbx):
    process = sbx.spawn("echo one; read; echo two", stdin_open=True)
    with sbx.files.watch() as changes, process.output() as output:
        pieces, changes = iter(output), iter(changes)
        assert next(pieces).text == "one\n"
        sbx.pause()
        time.sleep(0.5)
        assert sbx.info().state == "paused"
        sbx.files.write("after", "")
        assert next(changes).kind == "overflow"
        assert next(changes).path == "/workspace/after"
        process.write("\n")
        assert [each.text for each in pieces] == ["two\n"]
    assert process.wait().exit_code == 0


EVERYDAY = {
    "node": 'node -e \'require("http").createServer().listen(3000); console.log("ready");'
    'process.stdin.once("data", () => setTimeout(() => process.exit(0), 1))\'',
    "pool": "python3 -uc 'import multiprocessing as m; p = m.Pool(2); q = m.Manager().Queue();"
    'print("ready"); input(); q.put(p.apply(abs, [-1])); assert q.get() == 1\'',
    "sudo": "sudo bash -c 'mkfifo /tmp/f; exec 3<>/tmp/f; echo x >&3; echo ready; read; read -u3'",
    "shm": "cd /dev/shm; echo x >f; flock f bash -c 'echo ready; read; grep x f'",
    "second name": "echo x >a; ln a b; exec 3<a; rm a; echo ready; read; grep x <&3",
    "deleted folder": "mkdir d; cd d; rmdir ../d; echo ready; read",
    "stopped and zombie": "sleep 9 & kill -STOP $!; (true & exec sleep 999) & echo ready; read",
    "meminfo": "exec 3</proc/meminfo 4</proc/self/status; echo ready; read; grep MemTotal <&3",
}


def test_everyday_programs_come_through_two_generations(new_sandbox, fork):
    sbx = new_sandbox(image="default")
    for script in EVERYDAY.values():
        await_text(sbx.spawn(script, stdin_open=True), "ready")
    sbx.pause()
    (copy,) = fork(sbx)
    endings = {}
    for process in copy.processes():
        process.write("\n")
        endings[process.command] = process.wait(60).exit_code
    assert {name: endings[script] for name, script in EVERYDAY.items()} == dict.fromkeys(
        EVERYDAY, 0
    )
