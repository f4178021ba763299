"""Connections and the use of secrets in the audit trail."""

import io

from support.audit import sql
from support.server import wait_until


def test_connections_and_secrets_are_recorded(client, new_sandbox, reach):
    client.secrets.set("AUDITED", value="never-in-the-trail", hosts=["api.example.org"])
    box = new_sandbox(image="default", secrets=["AUDITED"], network={"deny": ["other.example.net"]})
    box.exec('curl -sSi -H "Authorization: Bearer $AUDITED" https://api.example.org', check=True)
    [closed] = wait_until(
        lambda: client.audit.search(sandbox=box.id, type="connection.closed"), "it ends"
    )
    assert closed.detail["bytes_received"] > 0 and closed.key_id == client.keys.me().id
    reach(box, "other.example.net")
    seen = {(record.type, record.subject) for record in client.audit.search(sandbox=box.id)}
    assert seen >= {
        ("connection.opened", "api.example.org"),
        ("secret.used", "AUDITED"),
        ("connection.blocked", "other.example.net"),
    }
    client.audit.export(exported := io.BytesIO())
    assert b"never-in-the-trail" not in exported.getvalue()


def test_a_connection_that_cannot_be_recorded_carries_nothing(start_server, reach):
    server = start_server()
    box = server.client().sandboxes.create(image="minimal")
    assert reach(box, "www.example.org").stdout == "hello"
    sql(
        server,
        "CREATE TRIGGER broken BEFORE INSERT ON audit WHEN new.type LIKE 'connection%' "
        "BEGIN SELECT raise(ABORT, 'no'); END",
    )
    assert reach(box, "www.example.org").stdout == ""
