"""sandpen.conf, and what is taken over from the host: its proxy, mirrors and authorities."""

import subprocess
from contextlib import closing

import pytest

from support.internet import HOST, LINK_LOCAL, PRIVATE, PUBLIC
from support.sites import Proxy

CURL = "curl -sS --max-time 20"
PROXY = f"http://worker:p%40ss-word@{PRIVATE}:3128"


@pytest.fixture
def sandbox_with(start_server):
    return lambda **settings: start_server(**settings).client().sandboxes.create()


def test_the_operator_opens_private_hosts_one_by_one(sandbox_with, reach, internet):
    sandbox = sandbox_with(egress={"allow_private": f"{HOST}:7, *.corp.example"})
    internet.names |= {"db.corp.example": [PRIVATE], "trap.corp.example": [LINK_LOCAL]}
    assert reach(sandbox, HOST).stdout == reach(sandbox, "db.corp.example").stdout == "hello"
    for host, port in ((HOST, 8), (PRIVATE, 7), ("trap.corp.example", 7)):
        assert reach(sandbox, host, port).blocked_hosts == [host]


def test_no_sandbox_passes_the_ceiling(sandbox_with, reach, internet):
    ceiling = {"allow": "@ours", "deny": "www.example.org"}
    sandbox = sandbox_with(egress=ceiling, lists={"ours": "*.example.org"})
    sandbox.network.set(allow=["*", "@ours"])
    for host in ("www.example.org", "other.example.net", PUBLIC):
        assert "operator does not allow" in reach(sandbox, host).blocked_message
    assert internet.queries == []
    assert reach(sandbox, "api.example.org").stdout == "hello"


def test_the_hosts_proxy_is_given_checked_addresses(sandbox_with, reach, internet):
    env = {"http_proxy": PROXY, "https_proxy": PROXY, "no_proxy": ".example.net"}
    sandbox = sandbox_with(env=env, lists={"web": "*:443, *:7"})
    internet.names["trap.example.org"] = [PRIVATE]
    assert (
        sandbox.exec(f"{CURL} https://api.example.org https://other.example.net").stdout == "okok"
    )
    assert reach(sandbox, "trap.example.org").blocked_hosts == ["trap.example.org"]
    assert reach(sandbox, PRIVATE, 3128).blocked_hosts == [PRIVATE]
    assert "egress.proxy_resolves" in reach(sandbox, "unknown.example.org").blocked_message
    assert Proxy.tunnels == [f"{PUBLIC}:443"]
    assert "worker" not in sandbox.exec("env").stdout


def test_a_proxy_may_resolve_names_and_its_password_stays_outside(sandbox_with, internet):
    sandbox = sandbox_with(egress={"proxy": PROXY, "proxy_resolves": "yes"})
    internet.names.clear()
    assert sandbox.exec(f"{CURL} https://api.example.org", check=True).stdout == "ok"
    assert Proxy.tunnels == ["api.example.org:443"]
    quoted = sandbox.exec(f"{CURL} --fail http://www.example.org/page", check=True).stdout
    assert quoted == "http://www.example.org/page Basic hidden"


def test_mirrors_and_authorities_are_passed_on_without_credentials(
    sandbox_with, internet, tmp_path
):
    both = tmp_path / "both.pem"
    key = (internet.folder / "leaf.pem").read_text().partition("-----END CERTIFICATE-----")[2]
    both.write_text(key + internet.authority.path.read_text())
    env = {
        "PIP_INDEX_URL": "https://worker:hunter2@api.example.org/simple?key=hunter2",
        "NPM_CONFIG_REGISTRY": "https://api.example.org/hunter2hunter2hunter2/npm/",
        "REQUESTS_CA_BUNDLE": str(both),
    }
    mirrors = {"apt": "http://www.example.org/mirror", "go": "none"}
    sandbox = sandbox_with(env=env, mirrors=mirrors, egress={"authorities": None})
    sandbox.network.set(allow=["@pypi"])
    given = "env; cat /etc/apt/sources.list.d/* /usr/local/share/ca-certificates/*"
    given = sandbox.exec(given, check=True).stdout
    assert "PIP_INDEX_URL=https://api.example.org/simple\n" in given
    assert "URIs: http://www.example.org/mirror\n" in given
    assert "hunter2" not in given
    assert "PRIVATE KEY" in key
    assert "PRIVATE KEY" not in given
    sandbox.exec("sudo update-ca-certificates", check=True)
    assert sandbox.exec(f"sudo {CURL} https://api.example.org").stdout == "ok"


def test_an_authority_that_the_host_lacks_is_not_trusted(sandbox_with):
    sandbox = sandbox_with(egress={"authorities": "none"})
    assert "certificate" in sandbox.exec(f"{CURL} https://api.example.org").stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"egress": {"alow": "example.org"}}, "line 3: egress.alow: there is no such setting"),
        ({"egress": {"allow_private": "10.0.0.0/80"}}, '"10.0.0.0/80" is not a host'),
        ({"egress": {"internet": "maybe"}}, "yes or no"),
        ({"egress": {"max_connections": 321}}, "from 1 to 320"),
        ({"egress": {"proxy": "socks5://me:hunter2@proxy"}}, "a proxy must be http://"),
        ({"egress": {"authorities": "/dev/null"}}, "no certificate"),
        ({"storage": {"master_key_file": "/dev/null"}}, "64 hex digits"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_named(internet, programs, settings, cause):
    with closing(internet.server(**settings)) as server:
        command = [programs / "sandpen", "serve", "--home", server.home, "--api-addr", "none"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == 125
    assert cause in result.stderr
    assert "hunter2" not in result.stderr
