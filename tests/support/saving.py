"""What the tests of pauses, forks and snapshots share."""

import sqlite3
from contextlib import closing
from pathlib import Path

from support.server import wait_until

# Lives only in memory, and answers each line with the number of lines so far.
COUNTER = 'n=0; while read -r; do echo "count $((++n))."; done'


def await_text(process, text):
    """Returns once the process has written `text`."""
    seen = ""
    with process.output() as output:
        for piece in output:
            seen += piece.text
            if text in seen:
                return
    raise AssertionError(f"{text!r} is not in {seen!r}")


def start_counter(sandbox):
    process = sandbox.spawn(COUNTER, stdin_open=True)
    assert count(sandbox) == 1
    return process


def count(sandbox):
    """Steps the sandbox's counter, and gives its value."""
    (process,) = (each for each in sandbox.processes() if each.command == COUNTER)
    with process.output(follow=False) as output:
        value = "".join(piece.text for piece in output).count("\n") + 1
    process.write("\n")
    await_text(process, f"count {value}.")
    return value


def start_workload(sandbox, megabytes):
    sandbox.files.upload(Path(__file__).with_name("workload.py"), "workload.py")
    await_text(sandbox.spawn(["python3", "workload.py", str(megabytes)]), "ready")


def ask(sandbox, request):
    """Calls a function of workload.py."""
    head = f"GET /{request} HTTP/1.0\r\n\r\n"
    script = f"exec 3<>/dev/tcp/127.0.0.1/8000; printf '{head}' >&3; cat <&3"
    return sandbox.exec(script, timeout_seconds=60, check=True).stdout.partition("\r\n\r\n")[2]


def saves(server):
    """The folders of saved machines, drafts included."""
    return sorted((server.home / "saves").iterdir())


def await_saves(server, number):
    wait_until(lambda: len(saves(server)) == number, f"there are {number} saves")


def await_state(sandbox, state):
    wait_until(lambda: sandbox.info().state == state, f"the sandbox is {state}")


def edit_database(server, statement):
    """Only while the server is stopped."""
    with closing(sqlite3.connect(server.home / "server/sandpen.db")) as database, database:
        database.execute(statement)
