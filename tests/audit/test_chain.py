"""Tampering, a trail that cannot be written, and retention."""

import io
import time

import httpx
import pytest

from sandpen import NotFoundError, SandpenError
from support.audit import check_export, forge, sql
from support.server import wait_until

DAY = 86400
TAMPERING = {
    "UPDATE audit SET detail = '{\"a\":1}' WHERE sequence = 3": "Record 3 has been edited",
    "UPDATE audit SET agent = 'x' WHERE sequence = 5": "Record 5 has been edited",
    "UPDATE audit SET at = at + 1 WHERE sequence = 1": "Record 1 has been edited",
    "UPDATE audit SET type = type || char(0) WHERE sequence = 2": "Record 2 has been edited",
    "UPDATE audit SET type = CAST(type AS BLOB) WHERE sequence = 4": "Record 4 has been edited",
    "DELETE FROM audit WHERE sequence = 3": "Record 3 has been removed",
    "DELETE FROM audit WHERE sequence < 3": "Records 1 to 2 have been removed",
}


def test_verify_finds_edits_removals_and_rewrites(start_server):
    server = start_server()
    audit, now = server.client().audit, time.time()
    forge(server, [now] * 5)
    head = audit.verify().head
    assert head in server.cli("audit", "verify", "--head", head, check=True).stdout
    for statement, problem in TAMPERING.items():
        sql(server, statement)
        result = server.cli("audit", "verify")
        assert result.returncode == 1 and problem in result.stdout
        forge(server, [now] * 5)

    # Only a head that was kept elsewhere shows these.
    for times, problem in (
        ([now] * 3, "4 to 5 have been removed"),
        ([now - 1] * 6, "rewritten"),
        ([], "1 to 5"),
    ):
        forge(server, times)
        assert audit.verify() and problem in audit.verify(head=head).problem


def test_nothing_runs_or_changes_without_its_record(start_server):
    server = start_server()
    client = server.client()
    box = client.sandboxes.create(image="minimal")
    shell = box.spawn("sh")
    actions = [
        lambda: box.exec("touch ran"),
        lambda: box.spawn("touch spawned"),
        lambda: box.interpreter.run("open('cell', 'w')"),
        lambda: box.interpreter.create_context(env={"PYTHONPATH": "/workspace"}),
        lambda: box.interpreter.restart("default"),
        lambda: shell.write("touch typed\n"),
        lambda: box.files.write("written", b"x"),
        lambda: box.files.mkdir("made"),
        lambda: box.network.set(internet=False),
        lambda: client.keys.create("unrecorded"),
        lambda: client.sandboxes.create(image="minimal"),
    ]
    sql(server, "CREATE TRIGGER broken BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'no'); END")
    for action in actions:
        with pytest.raises(SandpenError, match="audit record"):
            action()
    assert httpx.get(f"{server.url}/v1/health/ready").status_code == 503
    sql(server, "DROP TRIGGER broken")
    assert httpx.get(f"{server.url}/v1/health/ready").status_code == 200
    assert box.exec("ls -A").stdout == ""
    assert len(client.sandboxes.list()) == 1 and "unrecorded" not in str(client.keys.list())
    assert client.audit.verify()


def test_retention_prunes_and_leaves_a_chain_that_verifies(start_server):
    server = start_server()
    client = server.client()
    old, recent, live = (client.sandboxes.create(image="minimal") for _ in range(3))
    for box in old, recent, live:
        box.exec("true")
    old.stop()
    recent.stop()
    forge(server, [time.time() - 11 * DAY] * 2500 + [time.time() - 9 * DAY] * 2)
    head = client.audit.verify().head
    sql(server, "UPDATE sandboxes SET stopped_at = 1 WHERE id = ?", old.id)
    sql(server, "UPDATE commands SET started_at = 1 WHERE sandbox_id <> ?", recent.id)

    server.stop()
    with (server.home / "sandpen.conf").open("a") as settings:
        settings.write("[audit]\nretention_days = 10\n")
    server.start()
    wait_until(lambda: sql(server, "SELECT count(*) FROM sandboxes") == [(2,)], "it has pruned")
    wait_until(lambda: len(client.audit.search(type="test")) == 2, "it has pruned")
    assert client.audit.verify(head=head)
    assert "has been pruned" in client.audit.verify(head="7:" + "0" * 64).problem
    client.audit.export(exported := io.BytesIO())
    assert check_export(exported.getvalue().decode())[0]["sequence"] == 2501
    assert (len(recent.commands()), len(live.commands())) == (1, 0)
    with pytest.raises(NotFoundError):
        old.info()
    sql(server, "DELETE FROM audit WHERE sequence = 2501")
    assert client.audit.verify().problem == "Record 2501 has been removed"
