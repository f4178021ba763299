"""The audit trail's format, written from docs/audit.md alone."""

import hashlib
import json
import sqlite3
from contextlib import closing
from datetime import datetime, timezone


def sql(server, statement, *values):
    """Does to a server's database what someone with access to its disk could."""
    with (
        closing(sqlite3.connect(server.home / "server/sandpen.db", timeout=30)) as database,
        database,
    ):
        return database.execute(statement, values).fetchall()


def check_export(text):
    """Asserts that the lines form a chain, and gives their records."""
    records = []
    for line in text.splitlines():
        assert line.isascii() and line.isprintable()
        record = json.loads(line)
        assert hashlib.sha256(line.rpartition(',"hash":')[0].encode()).hexdigest() == record["hash"]
        assert not records or record["previous"] == records[-1]["hash"]
        records.append(record)
    return records


def forge(server, times):
    """Replaces the trail with a sound chain of records made at these times, in seconds."""
    rows, previous = [], "0" * 64
    for sequence, at in enumerate(map(int, times), 1):
        time = datetime.fromtimestamp(at, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.000Z")
        record = {"version": 1, "sequence": sequence, "at": time, "type": "test.made"}
        record |= dict.fromkeys(("project", "key_id", "sandbox", "subject", "agent", "task"))
        record |= {"outcome": None, "detail": {}, "previous": previous}
        digest = hashlib.sha256(json.dumps(record, separators=",:")[:-1].encode()).hexdigest()
        rows.append((sequence, at * 1000, previous, digest))
        previous = digest
    with closing(sqlite3.connect(server.home / "server/sandpen.db")) as database, database:
        database.execute("DELETE FROM audit")
        database.executemany(
            "INSERT INTO audit (sequence, at, previous, hash, type, detail) "
            "VALUES (?, ?, ?, ?, 'test.made', '{}')",
            rows,
        )
