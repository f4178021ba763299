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
