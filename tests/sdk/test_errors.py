"""Every failure is a SandpenError that names its cause, and only harmless calls are repeated."""

import json
import pickle
import socket

import pytest

import sandpen
from sandpen import Client, CommandError, InvalidRequestError, SandpenError, UnreachableError
from support.scripted_server import SANDBOX


def refusal(code, message="No", hint=None):
    return {"error": {"code": code, "message": message, "hint": hint}}


def test_the_real_server_s_errors_have_their_classes(client, new_sandbox):
    sbx = new_sandbox(name="errors-taken")
    cases = [
        (sandpen.NotFoundError, "not_found", lambda: client.sandboxes.connect("no-such")),
        (sandpen.NotFoundError, "not_found", lambda: sbx.files.read("no-such")),
        (sandpen.PermissionDeniedError, "permission_denied", lambda: sbx.files.write("/etc/x", "")),
        (sandpen.ConflictError, "already_exists", lambda: new_sandbox(name="errors-taken")),
        (InvalidRequestError, "invalid_request", lambda: new_sandbox(memory_mib=-1)),
        (sandpen.AuthenticationError, "unauthorized", Client(client.url, "spn_wrong").info),
        (sandpen.SandboxStoppedError, "sandbox_stopped", lambda: sbx.stop() and sbx.exec("true")),
    ]
    for kind, code, call in cases:
        with pytest.raises(kind) as caught:
            call()
        assert caught.value.code == code
        assert caught.value.message in str(caught.value)


def test_check_raises_with_the_result_and_survives_pickling(sbx):
    with pytest.raises(CommandError, match="exited with code 3: why") as caught:
        sbx.exec("echo why >&2; exit 3", check=True)
    assert pickle.loads(pickle.dumps(caught.value)).result == caught.value.result


def test_an_unknown_code_is_kept_and_terminal_codes_are_spelled_out(scripted):
    scripted.answer = lambda request: (418, refusal("from_the_future", "a\x1b[2Jb", "Upgrade."))
    with pytest.raises(SandpenError) as caught:
        scripted.client().info()
    assert str(caught.value) == "a\\x1b[2Jb (from_the_future)\nHint: Upgrade."


@pytest.mark.parametrize(
    "answer",
    [
        (200, b"<html>Sign in</html>"),
        (200, b"[]"),
        (200, b""),
        (200, {"status": "fine"}),
        (200, {"id": 7, "items": 7, "created_at": "soon"}),
        (302, b""),
        (502, b"Bad Gateway"),
        (500, {"error": "text"}),
    ],
)
def test_something_that_is_not_sandpen_is_named_as_such(scripted, answer):
    sbx = scripted.sandbox()
    scripted.answer = lambda request: answer
    client = scripted.client()
    for call in (client.info, client.sandboxes.create, client.sandboxes.list, sbx.files.list):
        with pytest.raises(UnreachableError, match="names a Sandpen server"):
            call()


def test_a_closed_port_is_unreachable():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(UnreachableError, match=f"Cannot connect to {url}"):
            Client(url).info()


@pytest.mark.parametrize("url", ["localhost:8787", "ftp://localhost", "http://", "http://[:1"])
def test_a_malformed_address_is_refused_with_the_right_forms(url):
    with pytest.raises(InvalidRequestError, match="Use http://HOST:PORT"):
        Client(url)


def test_arguments_that_cannot_be_sent_are_refused_before_sending(scripted):
    sbx = scripted.sandbox()
    for call in (
        lambda: sbx.exec("true", timeout_seconds=float("nan")),
        lambda: sbx.exec("echo \ud800"),
        lambda: sbx.files.write("a", "\ud800"),
        lambda: scripted.client().sandboxes.connect(".."),
        lambda: Client(scripted.url, "spn_a\r\nX: b"),
    ):
        with pytest.raises(InvalidRequestError):
            call()
    assert scripted.requests == []


def test_a_name_stays_one_part_of_the_path(scripted):
    scripted.client().sandboxes.connect("a/../b?c#d")
    assert scripted.requests[0].path == "/v1/sandboxes/a%2F..%2Fb%3Fc%23d"


def test_a_create_whose_answer_was_lost_is_repeated_under_the_same_key(scripted):
    answers = iter([None, (409, refusal("conflict")), (201, SANDBOX)])
    scripted.answer = lambda request: next(answers)
    assert scripted.client().sandboxes.create().id == SANDBOX["id"]
    assert len({request.headers["Idempotency-Key"] for request in scripted.requests}) == 1


def test_a_command_whose_answer_was_lost_is_not_run_again(scripted):
    sbx = scripted.sandbox()
    scripted.answer = lambda request: None
    with pytest.raises(UnreachableError, match="may have taken effect"):
        sbx.exec("echo once >>log")
    assert len(scripted.requests) == 1


def test_a_stream_that_ends_early_or_in_an_error_is_not_a_result(scripted):
    sbx = scripted.sandbox()
    output = b'{"type":"stdout","data":"aGk="}\n'
    error = json.dumps({"type": "error", **refusal("sandbox_stopped")}).encode() + b"\n"
    for ending, kind in ((b"", UnreachableError), (error, sandpen.SandboxStoppedError)):
        scripted.answer = lambda request, ending=ending: (200, output + ending)
        seen = []
        with pytest.raises(kind):
            sbx.exec("echo hi", on_stdout=seen.append)
        assert seen == ["hi"]


def test_a_failure_to_stop_does_not_hide_the_block_s_own_error(scripted):
    sbx = scripted.sandbox()
    scripted.answer = lambda request: (500, refusal("internal"))
    with pytest.raises(ZeroDivisionError), sbx:
        _ = 1 / 0
    with pytest.raises(SandpenError, match="internal"), sbx:
        pass
