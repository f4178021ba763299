"""The official conformance suite. docs/mcp.md says why its other scenarios do not apply."""

import json
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress
from select import select

import pytest

from support.installs import node_modules_with
from support.mcp_clients import PATH

pytestmark = pytest.mark.slow

# Only the preview has scenarios for the stateless revision.
SUITES = {"stable": "0.1.16", "preview": "0.2.0-alpha.12"}
ANY_REVISION = ["tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"]
SCENARIOS = [
    *(("stable", None, each) for each in ["server-initialize", "ping", *ANY_REVISION]),
    ("preview", "2025-11-25", "server-session-lifecycle"),
    *(
        ("preview", "2026-07-28", each)
        for each in ["server-stateless", "caching", "http-header-validation", *ANY_REVISION]
    ),
]
NOT_APPLICABLE = {
    # They call tools that only the suite's own server has.
    "server-stateless": {
        "sep-2575-server-rejects-undeclared-capability",
        "sep-2575-missing-capability-http-400",
        "sep-2575-http-server-no-independent-requests-on-stream",
        "sep-2575-server-no-log-without-loglevel",
    },
    # They ask for capabilities that are not declared.
    "caching": {
        f"sep-2549-{each}-list-caching-hints"
        for each in ("prompts", "resources", "resources-templates")
    },
}


@pytest.fixture(scope="session")
def modules():
    if not shutil.which("npm"):
        pytest.skip("the conformance suite needs npm")
    suites = (f"{name}@npm:@modelcontextprotocol/conformance@{v}" for name, v in SUITES.items())
    return node_modules_with("conformance", "node@22", *suites)


@pytest.fixture
def url(server, client):
    """The suite cannot send a key, so it is relayed to the unix socket, which knows its peer."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as inner, suppress(ConnectionError):
                inner.connect(server.socket_url.removeprefix("unix:"))
                ends = {inner: self.request, self.request: inner}
                while data := (ready := select(list(ends), [], [])[0][0]).recv(65536):
                    ends[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{relay.server_address[1]}{PATH}?image=minimal"
        relay.shutdown()


@pytest.mark.parametrize(("suite", "revision", "scenario"), SCENARIOS)
def test_the_scenario_passes(modules, url, tmp_path, suite, revision, scenario):
    command = [modules / ".bin/node", modules / suite / "dist/index.js", "server", "--url", url]
    command += ["--scenario", scenario, "--output-dir", tmp_path]
    command += ["--spec-version", revision] if revision else []
    ran = subprocess.run(command, capture_output=True, text=True, timeout=200)
    checks = [
        each for file in tmp_path.rglob("checks.json") for each in json.loads(file.read_text())
    ]
    assert any(each["status"] == "SUCCESS" for each in checks), ran.stdout + ran.stderr
    faults = {
        each["id"]: each.get("errorMessage")
        for each in checks
        if each["status"] in ("FAILURE", "WARNING")
    }
    assert set(faults) == NOT_APPLICABLE.get(scenario, set()), json.dumps(faults, indent=1)
