"""Keys, sessions and bad input, over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest

from support.account import unique
from support.mcp_clients import HELLO, Bare, bearer, ids_in, message, tool_call, url_of
from support.server import wait_until

META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def sleeping(client):
    """Whether `sleep 600` runs in the one sandbox."""
    return any(
        client.sandboxes.connect(each.id).exec("grep -qsx sleep /proc/*/comm").exit_code == 0
        for each in client.sandboxes.list()
        if each.state == "running"
    )


def test_it_needs_a_key_that_may_use_sandboxes_and_no_foreign_origin(server, client):
    def status(headers):
        hello = message("initialize", **HELLO)
        return httpx.post(url_of(server), json=hello, headers=headers).status_code

    owner = bearer(server.api_key)
    assert status({}) == 401
    assert status(bearer(client.keys.create(unique("mcp"), role="read-only").secret)) == 403
    assert status(owner | {"Origin": server.url}) == 200
    for origin in ("null", "http://127.0.0.1:1", "https://page.example"):
        assert status(owner | {"Origin": origin}) == 403
    for rebound in ("page.example", "localhost.page.example"):
        assert status(owner | {"Origin": f"http://{rebound}", "Host": rebound}) == 403


def test_a_session_is_its_keys_alone_and_a_key_has_only_so_many(server, client):
    key = client.keys.create(unique("mcp")).secret
    mine, theirs = Bare(server), Bare(server, key)
    assert mine.post(message("ping"), bearer(key)).status_code == 404
    with httpx.Client(headers=bearer(key)) as http:
        assert http.delete(mine.url, headers=mine.headers | bearer(key)).status_code == 404
        assert http.post(mine.url, json=message("ping")).status_code == 400
        for _ in range(256):
            http.post(mine.url, json=message("initialize", **HELLO)).raise_for_status()
    assert theirs.post(message("ping")).status_code == 404
    assert mine.post(message("ping")).status_code == 200
    assert httpx.delete(mine.url, headers=mine.headers).status_code == 204
    assert mine.post(message("ping")).status_code == 404


def test_a_model_reaches_only_sandboxes_of_the_same_key_and_settings(server, client):
    native = client.sandboxes.create(image="minimal", name="native")
    offline = Bare(server, internet="false", session="a")
    (made,) = ids_in(offline.call("write_file", path="a", content="mine"))
    assert not client.sandboxes.connect(made).network.get().internet
    for other in (native.id, "native"):
        assert "have no sandbox" in offline.call("stop", sandbox=other)
    key = client.keys.create(unique("mcp")).secret
    for stranger in (Bare(server, session="a"), Bare(server, key, internet="false", session="a")):
        assert "have no sandbox" in stranger.call("read_file", path="a", sandbox=made)
    httpx.delete(offline.url, headers=offline.headers).raise_for_status()
    assert Bare(server, internet="false", session="a").call("read_file", path="a") == "mine"


def test_limits_and_the_audit_trail_apply(server, client):
    session = Bare(server)
    session.post(tool_call("exec", command="echo audited"), {"Sandpen-Agent": "Ada"})
    assert any("echo audited" in str(each) for each in client.audit.search(agent="Ada"))

    poor = client.keys.create(unique("mcp"), daily_limit_micros=1)
    assert "(spending_limit_reached)" in Bare(server, poor.secret).call("exec", command="true")
    assert list(client.audit.search(key=poor.id, type="request.refused"))


def test_cancelling_or_revoking_the_key_kills_the_command(server, client):
    key = client.keys.create(unique("mcp"))
    session, other = Bare(server, key.secret), Bare(server, key.secret)
    cancel = message("notifications/cancelled", None, requestId=7)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(session.post, tool_call("exec", 7, command="sleep 600"))
        wait_until(lambda: sleeping(client), "it runs")
        other.post(cancel)
        assert sleeping(client)
        assert session.post(cancel).status_code == 202
        assert "data:" not in call.result().text
        wait_until(lambda: not sleeping(client), "it is killed")

        call = pool.submit(session.post, tool_call("exec", command="sleep 600"))
        wait_until(lambda: sleeping(client), "it runs")
        client.keys.revoke(key.id)
        assert call.result().status_code == 401
        wait_until(lambda: not sleeping(client), "it is killed")


def test_a_call_with_no_session_leaves_no_sandbox_that_nobody_knows_of(server, client):
    body = tool_call("exec", command="sleep 600")
    body["params"]["_meta"] = META
    headers = bearer(server.api_key) | {
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
        "Mcp-Name": "sandbox_exec",
    }
    url = httpx.URL(url_of(server, image="minimal"))
    with closing(HTTPConnection(url.host, url.port)) as connection:
        connection.request("POST", url.raw_path.decode(), json.dumps(body), headers)
        wait_until(lambda: sleeping(client), "it runs")
    wait_until(lambda: not list(client.sandboxes.list()), "it is stopped")


@pytest.mark.slow
def test_forks_side_by_side_keep_to_the_sessions_limit(server, client):
    session = Bare(server)
    session.call("list_files")
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: session.post(tool_call("fork", count=8)), range(2)))
    assert sum("can have 16" in each.text for each in answers) == 1
    assert len(list(client.sandboxes.list())) == 9


def test_messages_and_results_have_their_limits(server, client):
    session = Bare(server)
    assert session.post(b" " * (8 << 20) + b"{}").status_code == 413
    session.call("exec", command="for i in $(seq 400); do touch $(printf %0250d $i); done")
    assert 60_000 < len(session.call("list_files")) < 66_000


def test_the_sandbox_of_a_client_that_never_says_goodbye_ends_with_its_lease(server, client):
    (made,) = ids_in(Bare(server, timeout_seconds=2).call("list_files"))
    wait_until(lambda: not list(client.sandboxes.list()), "it is stopped")
    assert client.sandboxes.connect(made).info().stop_reason == "lease_ended"


@pytest.mark.parametrize(
    ("body", "headers", "status", "code"),
    [
        (b"{", {}, 400, -32700),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "\xff"}', {}, 400, -32700),
        (b"", {}, 400, -32600),
        ([message("ping")], {}, 400, -32600),
        (message("ping", 1.5), {}, 400, -32600),
        (message("ping") | {"params": []}, {}, 400, -32602),
        (message("ping"), {"MCP-Protocol-Version": "1999-01-01"}, 400, -32022),
        (message("prompts/list"), {}, 200, -32601),
        (tool_call("absent"), {}, 200, -32602),
        (message("tools/list", _meta=META), {"Mcp-Method": "tools/list"}, 400, -32020),
        (message("tools/list", _meta=META), {"MCP-Protocol-Version": "2026-07-28"}, 400, -32020),
    ],
)
def test_a_bad_message_gets_the_protocols_error(server, body, headers, status, code):
    answer = Bare(server).post(body, headers)
    assert (answer.status_code, answer.json()["error"]["code"]) == (status, code)


def test_a_misspelt_setting_is_never_ignored(server):
    for settings in ({"internets": "false"}, {"internet": "off"}, {"session": ""}):
        with pytest.raises(httpx.HTTPStatusError, match="400"):
            Bare(server, **settings)
