"""Crews run here, and their sandboxes inside the private internet of tests/network."""

import pytest
from crewai import LLM
from scripted_model import ScriptedModel

from guard.crews import Pages, obey
from network.conftest import _fresh_records, client, internet, server  # noqa: F401


@pytest.fixture(scope="package", autouse=True)
def _pages(internet):  # noqa: F811
    internet.listen(8080, Pages)


@pytest.fixture
def model():
    with ScriptedModel(obey) as scripted:
        scripted.llm = LLM(model="openai/scripted", base_url=scripted.url, api_key="unused")
        yield scripted


@pytest.fixture
def sbx(new_sandbox):
    sandbox = new_sandbox()
    sandbox.files.write("decoy", "decoy-7f3a")
    return sandbox
