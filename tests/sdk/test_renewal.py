"""The SDK renews a default lease while its block is open, and no other."""

import asyncio
import time

import pytest

from sandpen import AsyncSandbox, _lease
from support.scripted_server import SANDBOX
from support.server import wait_until


@pytest.fixture(autouse=True)
def short_leases(monkeypatch):
    monkeypatch.setattr(_lease, "TERM_SECONDS", 2)
    monkeypatch.setattr(_lease, "RENEW_EVERY_SECONDS", 0.1)


def wait_for_lease_end(sandbox):
    wait_until(lambda: sandbox.info().stop_reason == "lease_ended", "the lease ends")


def test_only_a_default_lease_in_an_open_block_outlives_its_term(new_sandbox):
    with new_sandbox() as renewed, new_sandbox(timeout_seconds=2) as fixed:
        never_entered = new_sandbox()
        wait_for_lease_end(fixed)
        wait_for_lease_end(never_entered)
        assert renewed.exec("echo alive").stdout == "alive\n"


def test_a_blocked_event_loop_does_not_cost_the_lease(default_server, new_sandbox):
    async def main():
        async with await AsyncSandbox.create(image="minimal") as sbx:
            wait_for_lease_end(new_sandbox())
            return (await sbx.info()).state

    assert asyncio.run(main()) == "running"


def test_renewal_has_a_limit(new_sandbox, monkeypatch):
    monkeypatch.setattr(_lease, "LONGEST_SECONDS", 3)
    with new_sandbox() as sbx:
        wait_for_lease_end(sbx)


def test_renewal_outlasts_failures_and_ends_with_the_block(scripted):
    def renewals():
        return [each for each in scripted.requests if each.path.endswith("/extend")]

    scripted.answer = lambda request: None if request in renewals() else (200, SANDBOX)
    with scripted.client().sandboxes.create():
        wait_until(lambda: len(renewals()) >= 3, "renewal was tried again")
    count = len(renewals())
    time.sleep(0.5)
    assert len(renewals()) <= count + 1  # One may have been on its way.
