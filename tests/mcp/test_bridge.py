"""`sandpen mcp`, with clients that misbehave."""

import select
import signal
import time

import pytest

from support.mcp_clients import HELLO, Bridge, ids_in, message, tool_call
from support.server import wait_until


def test_a_cancelled_call_is_killed_and_never_answered(server, client):
    with Bridge(server.env, "--allow", "a.example", "--allow", "b.example") as bridge:
        bridge.send(tool_call("exec", "slow", command="echo $$ >pid; exec sleep 600"))
        assert (
            bridge.ask(tool_call("exec", 2, command="until test -s pid; do sleep .02; done"))["id"]
            == 2
        )
        bridge.send(message("notifications/cancelled", None, requestId="slow"))
        gone = tool_call(
            "exec",
            3,
            command="while test -e /proc/$(cat pid); do sleep .02; done",
            timeout_seconds=60,
        )
        assert bridge.ask(gone)["result"]["content"][0]["text"] == "Exit code 0"
        (made,) = client.sandboxes.list()
        assert list(client.sandboxes.connect(made.id).network.get().allow) == [
            "a.example",
            "b.example",
        ]
        assert bridge.communicate()[0] == b""
    assert bridge.returncode == 0
    assert not list(client.sandboxes.list())


def test_bad_lines_are_answered_and_the_bridge_goes_on(server):
    with Bridge(server.env) as bridge:
        assert bridge.ask(b"\n\r\nnonsense")["error"]["code"] == -32700
        assert "8 MiB" in bridge.ask(b"x" * (9 << 20))["error"]["message"]
        assert bridge.ask(message("a\r\nb: c"))["error"]["code"] == -32601
        assert bridge.ask(message("ping", "é"))["id"] == "é"


def test_a_wrong_key_is_explained_to_the_client(server):
    with Bridge(server.env | {"SANDPEN_API_KEY": "spn_wrong"}) as bridge:
        assert "key" in bridge.ask(message("initialize", **HELLO))["error"]["message"]


def test_a_signal_stops_the_sandbox(server, client):
    with Bridge(server.env) as bridge:
        assert ids_in(bridge.ask(tool_call("list_files")))
        bridge.send(tool_call("exec", command="sleep 600"))
        bridge.terminate()
        assert bridge.wait() == -signal.SIGTERM
    assert not list(client.sandboxes.list())


@pytest.mark.parametrize("leave", [Bridge.terminate, lambda bridge: bridge.stdin.close()])
def test_a_client_that_has_stopped_reading_can_still_leave(server, client, leave):
    with Bridge(server.env) as bridge:
        bridge.send(tool_call("exec", command="head -c 16000 /dev/zero"))
        select.select([bridge.stdout], [], [])
        leave(bridge)
        bridge.wait(60)
    assert not list(client.sandboxes.list())


def test_it_runs_only_so_many_requests_at_once(server, client):
    with Bridge(server.env) as bridge:
        for number in range(1, 66):
            bridge.send(tool_call("exec", number, command="sleep 600"))
        refusal = bridge.receive()
        assert refusal["id"] == 65 and "64 requests" in refusal["error"]["message"]


@pytest.mark.slow
def test_the_lease_is_renewed_until_the_bridge_is_killed(server, client):
    with Bridge(server.env, "--timeout", "3") as bridge:
        made = ids_in(bridge.ask(tool_call("list_files")))
        time.sleep(7)
        assert [each.id for each in client.sandboxes.list()] == made
        bridge.kill()
    wait_until(lambda: not list(client.sandboxes.list()), "its lease ends")


def test_it_starts_a_server_if_there_is_none(new_home):
    home = new_home()
    with Bridge(home.env) as bridge:
        bridge.send(message("initialize", 1, **HELLO))
        bridge.send(tool_call("exec", 2, command="echo $((6 * 7))"))
        answers = {each["id"]: each["result"] for each in (bridge.receive(), bridge.receive())}
        assert answers[1]["serverInfo"]["name"] == "sandpen"
        assert answers[2]["content"][0]["text"].endswith("42\n")
        assert bridge.communicate()[0] == b""


def test_a_snapshot_and_secrets_reach_the_sandbox(server, client):
    source = client.sandboxes.create(image="minimal")
    source.files.write("seed", "planted")
    source.snapshot("seeded", memory=False)
    client.secrets.set("TOKEN", value="never shown", hosts=["api.example.org"])

    def output(command, *flags):
        with Bridge(server.env, *flags) as bridge:
            return bridge.ask(tool_call("exec", command=command))["result"]["content"][0]["text"]

    assert output("cat seed", "--snapshot", "seeded").endswith("planted")
    placeholder = output("printenv TOKEN", "--secret", "TOKEN")
    assert placeholder.startswith("Exit code 0\nstdout:") and "never shown" not in placeholder
