"""The untrusted mark, as the server keeps and enforces it."""

import signal

import pytest

from sandpen import InvalidRequestError, SandboxStoppedError
from support.account import unique
from support.internet import PUBLIC
from support.sites import Site

HOST = "api.example.org"
HOLD_OPEN = f"""
import socket
connection = socket.create_connection(("{HOST}", 7))
print(connection.recv(6).decode(), end="", flush=True)
try:
    connection.recv(1)
except ConnectionResetError:
    print("cut")
"""
SEND = f"""
import sys, urllib.request
request = urllib.request.Request("https://{HOST}/", None, {{"Authorization": sys.argv[1]}})
urllib.request.urlopen(request)
"""


def test_the_mark_cuts_what_is_open_and_no_rule_lifts_it(client, internet, sbx, reach):
    process = sbx.spawn(["python3", "-c", HOLD_OPEN])
    with process.output() as output:
        assert "hello" in next(iter(output)).text
    assert not sbx.info().untrusted

    info = sbx.distrust("A scraped page")
    assert (info.untrusted, info.untrusted_reason) == (True, "A scraped page")
    assert process.wait(timeout_seconds=30).exit_code == 0
    with process.output() as output:
        assert "cut" in "".join(each.text for each in output)
    internet.queries.clear()
    sbx.network.set(allow=["*"])
    for host in (HOST, PUBLIC):
        result = reach(sbx, host)
        assert result.stdout == "" and "until an approver trusts it" in result.blocked_message
    assert internet.queries == []
    assert {each.verdict for each in sbx.network.connections()} == {"untrusted"}

    assert not client.sandboxes.trust(sbx.id).untrusted
    assert reach(sbx, HOST).stdout == "hello"


def test_secrets_are_withdrawn_and_come_back(client, new_sandbox):
    client.secrets.set("MARKED_TOKEN", value="decoy-value", hosts=[HOST])
    sbx = new_sandbox(secrets=["MARKED_TOKEN"])
    placeholder = sbx.exec("printf %s $MARKED_TOKEN").stdout
    sbx.distrust("A page")
    assert sbx.exec("printf %s $MARKED_TOKEN").stdout == ""
    assert sbx.exec(["python3", "-c", SEND, placeholder]).exit_code != 0
    assert Site.seen == []
    client.sandboxes.trust(sbx.id)
    sbx.exec(["python3", "-c", SEND, placeholder], check=True)
    assert [each.token for each in Site.seen] == ["decoy-value"]


def test_copies_inherit_the_mark_and_are_trusted_one_by_one(client, sbx, new_sandbox, reach):
    earlier = sbx.snapshot(unique("earlier"), memory=False)
    sbx.distrust("First")
    assert sbx.distrust("Second").untrusted_reason == "First"
    later = sbx.snapshot(unique("later"), memory=False)
    (fork,) = sbx.fork(count=1, memory=False)
    client.sandboxes.trust(sbx.id)
    with fork:
        for copy in (fork, new_sandbox(snapshot=later.id, network={"allow": ["*"]})):
            assert copy.info().untrusted_reason == "First"
            assert reach(copy, HOST).stdout == ""
    assert reach(new_sandbox(snapshot=earlier.id), HOST).stdout == "hello"


def test_the_mark_is_set_without_waking_and_outlasts_the_server(internet, start_server, reach):
    server = start_server()
    with server.client() as client:
        sbx = client.sandboxes.create(image="minimal")
        assert reach(sbx, HOST).stdout == "hello"
        sbx.pause(durable=False)
        assert sbx.distrust("A page").state == "paused"
        server.stop(signal.SIGKILL)
        internet.host.call(server.start)
        assert reach(sbx, HOST).stdout == ""
        assert sbx.stop().untrusted
        with pytest.raises(SandboxStoppedError):
            client.sandboxes.trust(sbx.id)


@pytest.mark.parametrize("reason", ["", "x" * 501, None, 7])
def test_a_mark_needs_a_reason(sbx, reason):
    with pytest.raises(InvalidRequestError, match="reason"):
        sbx.distrust(reason)
    assert not sbx.info().untrusted
