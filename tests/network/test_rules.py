"""What a sandbox can reach, and how it is told of what it cannot."""

import asyncio
import itertools
import json
import socket

import pytest

from sandpen import AsyncClient, InvalidRequestError
from sandpen.tools import sandbox_tools
from support import internet as addresses
from support.internet import OTHER_PUBLIC, PRIVATE, PUBLIC, PUBLIC_IPV6
from support.server import wait_until
from support.sites import Site

CURL = "curl -sS --max-time 20"
HOLD = """
import socket, sys
connection = socket.create_connection((sys.argv[1], 7))
print(connection.recv(6).decode(), end="", flush=True)
try:
    connection.recv(1)
except ConnectionResetError:
    sys.exit(42)
"""


def hold_open(sandbox, host):
    process = sandbox.spawn(["python3", "-c", HOLD, host])
    assert next(iter(process.output())).text == "hello\n"
    return process


def verdicts(sandbox):
    return [(each.host, each.port, each.verdict) for each in sandbox.network.connections()]


@pytest.mark.both_kinds
def test_the_public_internet_needs_no_settings(new_sandbox, reach, internet):
    sandbox = new_sandbox(image="default")
    internet.names["six.example.org"] = [PUBLIC_IPV6]
    for url in ("http://www.example.org", "https://www.example.org"):
        assert sandbox.exec(f"sudo {CURL} {url}", check=True).stdout == "ok"
    for host in ("api.example.org", "API.example.org.", "six.example.org", PUBLIC, PUBLIC_IPV6):
        result = reach(sandbox, host)
        assert (result.stdout, result.blocked_hosts) == ("hello", []), result.stderr


def test_bytes_pass_unchanged_both_ways_and_are_counted(sbx):
    script = """
import os, socket, threading
data, connection = os.urandom(5 << 20), socket.create_connection(("api.example.org", 7))
threading.Thread(target=lambda: (connection.sendall(data), connection.shutdown(1))).start()
assert connection.makefile("rb").read() == b"hello\\n" + data + b"bye\\n"
"""
    sbx.exec(["python3", "-c", script], check=True)
    (record,) = wait_until(lambda: [c for c in sbx.network.connections() if c.ended_at], "it ends")
    assert (record.host, record.port, record.address) == ("api.example.org", 7, PUBLIC)
    assert (record.bytes_sent, record.bytes_received) == (5 << 20, (5 << 20) + 10)
    sbx.stop()
    assert sbx.network.connections() == [record]


def test_what_fails_anywhere_fails_here_and_is_not_called_blocked(sbx, reach):
    missing, closed = reach(sbx, "missing.example.org"), reach(sbx, PUBLIC, 9)
    assert "gaierror" in missing.stderr
    assert "ConnectionResetError" in closed.stderr
    assert missing.blocked_hosts == closed.blocked_hosts == []
    assert {verdict for *_, verdict in verdicts(sbx)} == {"no_such_host", "unreachable"}


def test_a_sandboxs_own_ports_stay_its_own_and_udp_goes_nowhere(sbx):
    script = f"""
import socket
with socket.create_server(("", 443)):
    socket.create_connection(("localhost", 443))
    socket.create_connection((socket.gethostname(), 443))
socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("{PUBLIC}", 123))
"""
    assert "line 6" in (error := sbx.exec(["python3", "-c", script]).stderr)
    assert "PermissionError" in error
    assert verdicts(sbx) == []


FORBIDDEN = [
    *(PRIVATE, addresses.CARRIER, addresses.LINK_LOCAL, addresses.PRIVATE_IPV6),
    *(addresses.HOST, addresses.HOST_IPV6, f"::ffff:{PRIVATE}"),
]


def test_private_addresses_and_the_hosts_own_are_out_of_reach(new_sandbox, reach, internet):
    sandbox = new_sandbox(network={"allow": ["*", "0.0.0.0/0", "::/0"]})
    for address in [*FORBIDDEN, "127.0.0.1", "0.0.0.0", "::1"]:
        with internet.host.call(socket.create_connection, (address, 7), 10) as control:
            assert control.recv(5) == b"hello"
        internet.names["trap.example.org"] = [address]
        result = reach(sandbox, "trap.example.org")
        assert (result.stdout, result.blocked_hosts) == ("", ["trap.example.org"]), address
    for spelling in [*FORBIDDEN, "0xa070707", "012.7.1799", f"64:ff9b::{addresses.HOST}"]:
        result = reach(sandbox, spelling)
        assert result.stdout == ""
        assert "egress.allow_private" in result.blocked_message, spelling


def test_a_name_whose_address_changes_is_judged_by_where_it_leads(new_sandbox, internet):
    sandbox = new_sandbox(image="default")
    for turn in range(1, 4):
        answers = itertools.chain([[PUBLIC]] * turn, itertools.repeat([PRIVATE]))
        internet.names["flip.example.org"] = lambda answers=answers: next(answers)
        sandbox.exec(f"{CURL} flip.example.org")
    internet.names["both.example.org"] = [PRIVATE, PUBLIC]
    sandbox.exec(f"{CURL} both.example.org", check=True)
    assert [request.address for request in Site.seen] == [f"::ffff:{PUBLIC}"] * 3
    assert verdicts(sandbox)[-1] == ("flip.example.org", 80, "private_address")


@pytest.mark.parametrize(
    "rules",
    [{"internet": False}, {"allow": ["api.example.org", "0.0.0.0/0"]}, {"deny": ["*.example.net"]}],
)
def test_no_data_leaves_in_dns_names(sbx, internet, rules):
    script = f"""
import socket
for kind in (1, 16, 28):
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.settimeout(20)
    udp.connect(("{addresses.RESOLVER}", 53))
    udp.send(b"id\\1\\0\\0\\1" + bytes(6) + b"\\4loot\\7example\\3net\\0\\0" + bytes([kind, 0, 1]))
    udp.recv(512)
socket.gethostbyname("more-loot.example.net")
"""
    sbx.exec(["python3", "-c", script])
    assert set(internet.queries) == {"loot.example.net", "more-loot.example.net"}
    internet.queries.clear()
    sbx.network.set(rules)
    result = sbx.exec(["python3", "-c", script])
    assert sorted(result.blocked_hosts) == ["loot.example.net", "more-loot.example.net"]
    assert internet.queries == []


def test_lists_take_names_wildcards_ranges_and_ports(new_sandbox, reach):
    rules = {"allow": ["*.example.org:7", f"{OTHER_PUBLIC}/30:1-10"], "deny": ["www.example.org"]}
    sandbox = new_sandbox(network=rules)
    assert (
        reach(sandbox, "api.example.org").stdout == reach(sandbox, OTHER_PUBLIC).stdout == "hello"
    )
    refused = [
        ("www.example.org", 7, "deny list"),
        ("api.example.org", 80, "allow list"),
        ("other.example.net", 7, "allow list"),
        (PUBLIC, 7, "allow list"),
    ]
    for host, port, reason in refused:
        result = reach(sandbox, host, port)
        assert result.blocked_hosts == [host]
        assert reason in result.blocked_message
        assert "timed out" not in result.stderr
    sandbox.network.set(deny=[f"{PUBLIC}/32"])
    assert reach(sandbox, "api.example.org").blocked_hosts == ["api.example.org"]


@pytest.mark.parametrize(
    "arguments",
    [
        "--connect-to ::api.example.org: https://www.example.org",
        "-H 'Host: www.example.org' http://api.example.org",
        "--request-target http://www.example.org/ http://api.example.org",
        "http://api.example.org/first --next -H 'Host: www.example.org' http://api.example.org",
    ],
)
def test_an_allowed_name_is_no_way_to_its_neighbours(new_sandbox, arguments):
    sandbox = new_sandbox(image="default")
    assert sandbox.exec(f"{CURL} {arguments}", check=True).stdout.endswith("ok")
    Site.seen.clear()
    sandbox.network.set(allow=["api.example.org"])
    result = sandbox.exec(f"{CURL} {arguments}")
    assert "did not name that host" in result.blocked_message
    assert {request.path for request in Site.seen} <= {"/first"}
    honest = sandbox.exec(f"{CURL} https://api.example.org http://api.example.org/{{a,b}}")
    assert honest.stdout == "okokok"


def test_new_rules_cut_just_the_connections_that_they_do_not_allow(sbx, reach):
    kept, cut = hold_open(sbx, "api.example.org"), hold_open(sbx, "other.example.net")
    assert sbx.network.set(allow=("api.example.org",)).allow == ["api.example.org"]
    assert cut.wait(timeout_seconds=20).exit_code == 42
    assert [process.id for process in sbx.processes()] == [kept.id]
    sbx.network.set(internet=False)
    assert kept.wait(timeout_seconds=20).exit_code == 42
    sbx.network.set()
    assert reach(sbx, "other.example.net").stdout == "hello"


def test_connections_are_capped_and_leave_room_for_commands(sbx, reach):
    script = """
import socket, time
held = []
try:
    while True:
        connection = socket.create_connection(("203.0.113.10", 7))
        connection.recv(6)
        held.append(connection)
except ConnectionResetError:
    print(len(held), flush=True)
    time.sleep(600)
"""
    hog = sbx.spawn(["python3", "-c", script])
    assert next(iter(hog.output())).text.strip() == "256"
    assert "too many connections" in reach(sbx, PUBLIC).blocked_message
    hog.kill()
    wait_until(lambda: reach(sbx, PUBLIC).stdout == "hello", "there is room again")


def test_rules_outlive_the_server_and_its_connections_fail_promptly(start_server, internet, reach):
    server = start_server()
    with server.client() as client:
        sandbox = client.sandboxes.create(image="minimal", network={"allow": ["api.example.org"]})
        holder = hold_open(sandbox, "api.example.org")
        server.stop(9)
        internet.host.call(server.start)
        assert holder.wait(timeout_seconds=20).exit_code == 42
        assert sandbox.network.connections()[0].ended_at
        assert reach(sandbox, "api.example.org").stdout == "hello"
        assert reach(sandbox, "www.example.org").blocked_hosts == ["www.example.org"]
        hold_open(sandbox, "api.example.org")
        assert server.stop() == 0


def test_pip_agents_cells_and_the_cli_are_told_what_was_blocked(new_sandbox, cli):
    sandbox = new_sandbox(image="default", network={"internet": False})
    told = "Sandpen blocked api.example.org: this sandbox's internet is off."
    pip = sandbox_tools(sandbox)[0]("pip install --retries 0 -i https://api.example.org/ nothing")
    assert f"Exit code: 1\n{told} Trying again will not help." in pip
    cell = sandbox.interpreter.run("import socket; socket.gethostbyname('api.example.org')")
    assert told in cell.blocked_message
    assert sandbox.exec("true").blocked_message is None
    run = cli("run", "--image=minimal", "--no-internet", "getent", "hosts", "api.example.org")
    assert told in run.stderr


def test_the_cli_sets_rules_and_lists_connections(cli, sbx, reach):
    answer = cli("network", sbx.id, "--allow", "a.example", "--allow", "b.example", "--json")
    assert json.loads(answer.stdout)["allow"] == ["a.example", "b.example"]
    reach(sbx, "api.example.org")
    assert "not_allowed" in cli("network", sbx.id).stdout
    cli("network", sbx.id, "--internet", check=True)
    assert sbx.network.get().allow is None


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"allow": "example.org"}, "in a list"),
        ({"allow": ["https://example.org/"]}, "no scheme"),
        ({"allow": ["@nothing"]}, "no list @nothing"),
        ({"deny": ["10.0.0.0/33"]}, "not a host"),
        ({"deny": ["a"] * 1025}, "1024"),
        ({"alow": []}, "alow"),
        ({"internet": "no"}, "true or false"),
        ({"internet": False, "allow": ["example.org"]}, "Leave internet out"),
    ],
)
def test_bad_rules_are_refused_and_change_nothing(new_sandbox, rules, cause):
    sandbox = new_sandbox(network={"deny": ["example.org"]})
    for attempt in (lambda: sandbox.network.set(rules), lambda: new_sandbox(network=rules)):
        with pytest.raises(InvalidRequestError) as refusal:
            attempt()
        assert cause in f"{refusal.value.message} {refusal.value.hint}"
    assert sandbox.network.get().deny == ["example.org"]


def test_the_async_client_has_the_same_calls(server):
    async def use():
        async with AsyncClient(server.url) as client:
            await client.secrets.set("LATER", value="long enough", hosts=["example.org"])
            async with await client.sandboxes.create(image="minimal", secrets=["LATER"]) as sandbox:
                await client.secrets.delete("LATER")
                return await sandbox.network.set(internet=False)

    rules = asyncio.run(use())
    assert (rules.internet, rules.secrets) == (False, ["LATER"])
