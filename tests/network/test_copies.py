"""The network across a pause, a fork and a snapshot."""

from support.sites import Site

CALL = """
import os, socket, sys, urllib.request as u
held = socket.create_connection(("api.example.org", 7))
print(held.recv(6).decode(), end="", flush=True)
try:
    held.recv(1)
except ConnectionError:
    u.urlopen(u.Request("https://api.example.org", None, {"Authorization": os.environ["KEPT"]}))
"""


def test_copies_keep_rules_and_placeholders_and_lose_connections(client, new_sandbox, reach, cli):
    client.secrets.set("KEPT", value="the kept value", hosts=["api.example.org"])
    source = new_sandbox(network={"allow": ["api.example.org"]}, secrets=["KEPT"])
    next(iter(source.spawn(["python3", "-c", CALL]).output()))
    source.pause()
    source.wake()
    source.exec("while pgrep -f 'held.rec[v]'; do sleep 0.1; done", timeout_seconds=30, check=True)
    assert [request.token for request in Site.seen] == ["the kept value"]

    next(iter(source.spawn(["python3", "-c", CALL]).output()))
    with source.fork(count=1)[0] as copy:
        copy.exec(
            "while pgrep -f 'held.rec[v]'; do sleep 0.1; done", timeout_seconds=30, check=True
        )
        assert ["KEPT"] in [each.secrets for each in copy.network.connections()]
        assert reach(copy, "www.example.org").blocked_hosts == ["www.example.org"]

    source.snapshot("with-rules")
    restored = cli("run", "--snapshot=with-rules", "getent", "hosts", "www.example.org")
    client.snapshots.delete("with-rules")
    assert "allow list" in restored.stderr


def test_rules_can_be_changed_without_waking(sbx, reach):
    sbx.pause()
    sbx.network.set(internet=False)
    assert sbx.info().state == "paused"
    assert reach(sbx, "api.example.org").blocked_hosts == ["api.example.org"]
