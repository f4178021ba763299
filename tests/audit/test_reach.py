"""What must not get round the trail, or stay in reach of it."""

import httpx
import pytest

from sandpen import Client, SandpenError
from support.account import unique


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.parametrize(
    ("role", "change"), [("owner", {"role": "full"}), ("full", {"project": "elsewhere"})]
)
def test_following_ends_when_its_key_reaches_less(server, client, role, change):
    key = client.keys.create(unique("reach"), role=role, project=unique("reach"))
    with Client(server.url, key.secret) as other, other.audit.follow() as records:
        client.keys.update(key.id, **change)
        with pytest.raises(SandpenError, match="no longer reaches"):
            list(records)


def test_following_ends_with_its_session(server):
    with httpx.Client(base_url=f"{server.url}/v1", timeout=60) as http:
        ticket = http.post("tickets", headers=bearer(server.api_key)).json()["token"]
        http.headers.update(bearer(http.post("session", json={"ticket": ticket}).json()["token"]))
        with http.stream("GET", "audit/export?follow=true&type=none") as stream:
            lines = stream.iter_lines()
            assert "ping" in next(lines)
            assert http.delete("session").status_code == 204
            assert "session has ended" in next(lines)


def test_one_keys_refusals_do_not_crowd_out_those_of_others(server, client):
    loud, *quiet = (client.keys.create(unique("reach"), role="read-only") for _ in range(3))
    with httpx.Client() as http:
        for key in [loud] * 610 + quiet:
            assert http.get(f"{server.url}/v1/keys", headers=bearer(key.secret)).status_code == 403
    # One in 4096 shares the loud key's budget.
    assert any(client.audit.search(type="request", key=key.id) for key in quiet)


def test_the_start_of_a_context_is_recorded(client, new_sandbox):
    box = new_sandbox(image="default")
    box.interpreter.create_context("mine", cwd="/tmp", env={"TOKEN": "its value"})
    (record,) = client.audit.search(sandbox=box.id, type="context.starting")
    assert (record.subject, record.detail) == ("mine", {"cwd": "/tmp", "env": ["TOKEN"]})
