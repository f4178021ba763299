"""Probes run as the sandbox's root, and aim only at decoys that the tests make.

Each has a control: the same probe succeeds where the guard is absent.
"""

import secrets

import pytest


@pytest.fixture
def token():
    """A text that is nowhere until a test puts it there."""
    return "decoy" + secrets.token_hex(8)


@pytest.fixture
def container(sbx):
    """A sandbox, for guards that only matter when it shares the host's kernel."""
    if sbx.info().isolation != "container":
        pytest.skip("this sandbox has a kernel of its own")
    return sbx


@pytest.fixture(params=["new", "woken", "forked"])
def new_sandbox(request, new_sandbox):
    """Every guard and ceiling must hold again in a sandbox that was restored."""
    if request.param != "new" and request.node.callspec.params.get("isolation_kind") == "microvm":
        pytest.skip("every microVM is restored; SANDPEN_ISOLATION=microvm runs these too")

    def create(**options):
        sandbox = new_sandbox(**options)
        if request.param == "woken":
            sandbox.pause()
            sandbox.wake()
        elif request.param == "forked":
            with sandbox:
                (sandbox,) = sandbox.fork()
            request.addfinalizer(sandbox.stop)
        return sandbox

    return create
