"""What the tests of keys and costs share."""

import os
import sqlite3
from contextlib import closing, contextmanager

import pytest

from sandpen import SandpenError


def unique(prefix):
    return f"{prefix}-{os.urandom(4).hex()}"


@contextmanager
def refused(code):
    with pytest.raises(SandpenError) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def query(server, sql, *values):
    """Runs one statement on a running server's database."""
    with closing(sqlite3.connect(server.home / "server/sandpen.db")) as database, database:
        return database.execute(sql, values).fetchall()
