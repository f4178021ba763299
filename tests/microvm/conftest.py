"""What only microVMs do. Tests of what every sandbox does run on them through `both_kinds`."""

import pytest


@pytest.fixture
def isolation_kind():
    return "microvm"


@pytest.fixture
def sbx(new_sandbox):
    """Each size costs a boot, so most tests use this one."""
    return new_sandbox(vcpu=1, memory_mib=512)
