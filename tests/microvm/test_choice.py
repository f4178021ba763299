"""Which kind a sandbox gets, and how that is told. tests/unit/test_microvm.c has the test boot."""

import json
import subprocess

import pytest

from sandpen import SandpenError
from support.server import PROGRAMS

NO_EMULATION = {"SANDPEN_EMULATE": "0"}


@pytest.fixture(autouse=True)
def no_preference(isolation, monkeypatch):
    monkeypatch.delenv("SANDPEN_ISOLATION")


@pytest.fixture
def without_kvm(client):
    if not client.info().kinds["microvm"].emulated:
        pytest.skip("KVM works on this machine")


def run(server, *arguments):
    env = {name: value for name, value in server.env.items() if name != "SANDPEN_ISOLATION"}
    command = [PROGRAMS / "sandpen", *arguments]
    return subprocess.run(command, env=env, input="", capture_output=True, text=True, timeout=120)


def verdict(server):
    return next(
        r for r in json.loads(run(server, "doctor", "--json").stdout) if r["check"] == "isolation"
    )


def test_the_default_is_a_microvm_exactly_where_kvm_works(server, client, new_sandbox):
    emulated = client.info().kinds["microvm"].emulated
    expected = "container" if emulated else "microvm"
    assert client.info().isolation == new_sandbox().info().isolation == expected
    assert verdict(server)["detail"].startswith(expected)
    assert ("no security boundary" in verdict(server)["detail"]) == emulated


def test_a_microvm_without_kvm_is_refused_with_the_fix(without_kvm, start_server):
    server = start_server(env=NO_EMULATION)
    with server.client() as client:
        with pytest.raises(SandpenError) as caught:
            client.sandboxes.create(image="minimal", isolation="microvm")
        status = client.info().kinds["microvm"]
        assert client.sandboxes.list(state="all") == []
    assert caught.value.code == "isolation_unavailable"
    assert (status.offered, status.reason) == (False, caught.value.message)
    row = verdict(server)
    assert (row["status"], row["hint"]) == ("warning", status.hint)


def test_the_first_fall_back_is_announced_once(without_kvm, start_server, capsys):
    server = start_server(env=NO_EMULATION)
    with server.client() as client:

        def notice(**options):
            client.sandboxes.create(image="minimal", **options).stop()
            return capsys.readouterr().err

        assert notice(isolation="container") == ""
        first = notice()
        assert "share the host's kernel" in first
        assert client.info().kinds["microvm"].hint in first
        server.stop()
        server.start()
        assert notice() == ""
    assert server.log().count("share the host's kernel") == 1


def test_the_command_line_announces_it_too(without_kvm, start_server):
    finished = run(start_server(), "run", "--image", "minimal", "--", "echo", "hi")
    assert finished.stdout == "hi\n"
    assert "only emulated here" in finished.stderr


def test_an_operator_can_require_microvms(start_server):
    with start_server("--require-isolation", "microvm").client() as client:
        assert (
            client.sandboxes.create(image="minimal", vcpu=1, memory_mib=32).info().isolation
            == "microvm"
        )
        with pytest.raises(SandpenError, match="requires microvm") as caught:
            client.sandboxes.create(image="minimal", isolation="container")
    assert caught.value.code == "isolation_unavailable"


def test_a_requirement_never_falls_back(without_kvm, start_server):
    server = start_server("--require-isolation", "microvm", env=NO_EMULATION)
    with server.client() as client, pytest.raises(SandpenError) as caught:
        client.sandboxes.create(image="minimal")
    assert caught.value.code == "isolation_unavailable"


def test_an_unknown_kind_cannot_be_required(server, new_home):
    finished = run(server, "serve", "--home", new_home().path, "--require-isolation", "vm")
    assert finished.returncode == 125
    assert '"container" or "microvm"' in finished.stderr
