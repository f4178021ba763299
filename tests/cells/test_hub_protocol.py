"""The server against a scripted hub, and the real hub against a scripted server."""

import json
import struct
import time

import pytest

from sandpen import ConflictError, SandboxFaultError, SandpenError

HELLO, DONE, REFUSED, CONTEXT, BEGUN, STDOUT, STDERR, PART, RESULT, END = range(1, 11)

SCRIPTED_HUB = """
import socket
listener = socket.socket(socket.AF_UNIX)
listener.bind("\\0sandpen-cells")
listener.listen()
print("listening", flush=True)
client = listener.accept()[0]
client.sendall(open("once", "rb").read())
again = open("again", "rb").read()
while again:
    client.sendall(again)
while client.recv(4096):
    pass
"""


def message(kind, payload=b""):
    return struct.pack(">IB", len(payload), kind) + payload


def string(text):
    return struct.pack(">I", len(text)) + text + b"\0"


GREETING = message(HELLO, struct.pack(">I", 1))


def script_hub(sbx, once, again=b""):
    sbx.files.write("once", once)
    sbx.files.write("again", again)
    with sbx.spawn(["python3", "-c", SCRIPTED_HUB]).output() as output:
        assert next(iter(output)).text.startswith("listening")


def test_version_1_as_paused_sandboxes_speak_it(sbx):
    """These bytes must never change."""
    script_hub(
        sbx,
        bytes.fromhex(
            "00000004 01 00000001  00000000 05  00000002 06 6869  00000002 07 6f68"
            "00000002 08 0034  00000002 08 0032  00000002 08 0189  00000001 09 01"
            "00000002 08 8045  00000002 08 8176  00000002 08 8274"
            "0000000a 0a 04 01 0000000000000003"
        ),
    )
    cell = sbx.interpreter.run("")
    assert (cell.stdout, cell.stderr, cell.text, cell.results[0].png) == ("hi", "oh", "42", b"\x89")
    assert (cell.error.name, cell.error.value, cell.error.traceback) == ("E", "v", "t")
    assert (cell.state_lost, cell.execution_count, cell.outcome) == (True, 3, "exception")


def test_a_hub_of_a_later_release_is_named(sbx):
    script_hub(sbx, message(HELLO, struct.pack(">I", 99)))
    with pytest.raises(ConflictError, match="version 99"):
        sbx.interpreter.run("")


@pytest.mark.parametrize(
    "answer",
    [
        b"\xff" * 9,
        message(77),
        message(PART),
        message(PART, b"\x40x"),
        message(END, b"\0"),
        message(REFUSED, b"\xff"),
    ],
    ids=bytes.hex,
)
def test_a_malformed_answer_fails_the_call_and_nothing_else(sbx, answer):
    script_hub(sbx, GREETING + message(BEGUN) + answer)
    with pytest.raises(SandboxFaultError, match="malformed"):
        sbx.interpreter.run("")
    assert [each.outcome for each in sbx.commands(limit=1)] == ["failed"]
    assert sbx.exec("echo fine").stdout == "fine\n"


def test_a_refusal_cannot_command_a_terminal(sbx):
    script_hub(sbx, GREETING + message(REFUSED, b"\0\x1b[2J" + b"x" * 60_000))
    with pytest.raises(SandpenError) as refusal:
        sbx.interpreter.run("")
    assert r"\x1b[2J" in refusal.value.message and len(refusal.value.message) < 800


@pytest.mark.parametrize("name", [b"a", b"../a"])
def test_an_endless_or_misnamed_list_of_contexts_is_refused(sbx, name):
    context = message(CONTEXT, string(name) + string(b"/") + bytes(9))
    script_hub(sbx, GREETING + context, context if name == b"a" else b"")
    with pytest.raises(SandboxFaultError, match="malformed"):
        sbx.interpreter.contexts()


@pytest.mark.slow
def test_a_hub_that_never_ends_a_cell_is_cut_off_with_a_bounded_result(api, sbx):
    flood = [message(STDOUT, b"o" * 60_000), message(BEGUN)]
    flood += [message(PART, bytes([part]) + b"p" * 60_000) for part in (0, 5, 130)]
    script_hub(sbx, GREETING + message(BEGUN), b"".join(flood) + message(RESULT, b"\1"))
    limits = {"timeout_seconds": 0.1, "max_output_bytes": 5000, "max_result_bytes": 100_000}
    answer = api.post(f"/v1/sandboxes/{sbx.id}/cells", json={"code": "", **limits})
    assert answer.json()["outcome"] == "timeout" and answer.json()["omitted_results"] > 0
    assert len(answer.content) < 500_000


@pytest.mark.slow
def test_a_flood_is_cut_off_even_if_its_reader_is_slow(api, sbx):
    script_hub(sbx, GREETING + message(BEGUN), message(STDOUT, b"o" * 60_000))
    request = {"code": "", "timeout_seconds": 0.1, "max_output_bytes": 100, "stream": True}
    give_up, rested, tail = time.monotonic() + 90, 0, b""
    with api.stream("POST", f"/v1/sandboxes/{sbx.id}/cells", json=request) as answer:
        for piece in answer.iter_raw():
            tail = (tail + piece)[-2000:]
            assert time.monotonic() < give_up
            if time.monotonic() > rested + 1:
                time.sleep(1)
                rested = time.monotonic()
    assert json.loads(tail.splitlines()[-1])["result"]["outcome"] == "timeout"


ASK_HUB = """
import socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect("\\0sandpen-cells")
if link.recv(9):
    link.sendall(sys.argv[1].encode() + b"\\n")
    sys.stdout.buffer.write(link.makefile("rb").read())
"""


def ask_hub(sandbox, code, sandbox_id, **options):
    request = {"operation": "run", "context": "default", "code": code, "env": {}, "timeout_ms": 0}
    line = json.dumps({**request, "sandbox": sandbox_id})
    return sandbox.exec(["python3", "-c", ASK_HUB, line], check=True, **options).stdout


def test_the_hub_serves_only_its_own_user_and_root(shared_notebook, run):
    run("secret = 'hunter2'")
    assert "hunter2" in ask_hub(shared_notebook, "secret", shared_notebook.id)
    assert ask_hub(shared_notebook, "secret", shared_notebook.id, user="nobody") == ""


def test_a_kernel_reseeds_when_its_sandbox_has_a_new_id(shared_notebook, run):
    seed = "import random, numpy; random.seed(1); numpy.random.seed(1)"
    draw = "drawn = [random.random(), numpy.random.random()]"

    def drawn_as(sandbox_id):
        run(seed)
        ask_hub(shared_notebook, draw, sandbox_id)
        return json.loads(run("drawn").text)

    assert drawn_as(shared_notebook.id) == json.loads(run(f"{seed}; {draw}; drawn").text)
    numbers = [n for each in (shared_notebook.id, "copy 1", "copy 2") for n in drawn_as(each)]
    assert len(set(numbers)) == 6
