"""Deletions in the middle of a turn, a lost master key, and much text."""

import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.account import unique
from support.agents import order
from support.audit import sql
from support.server import wait_until

OPENAI = {"provider": "openai", "model": "m"}
MCP_SERVER = """while read -r line; do
  id=$(echo "$line" | sed -n 's/^{"id":\\([0-9]*\\).*/\\1/p')
  [ -z "$id" ] || echo '{"id": '$id', "result": {"protocolVersion": "2025-11-25", "tools": \
[{"name": "hi", "inputSchema": {}}], "content": [{"text": "hello"}]}}'
done"""


def test_deleting_a_chat_ends_its_command(desk):
    name = desk.agent(tools=["sandbox_exec"], image="minimal")
    chat = desk.send(name, order("sandbox_exec", command="sleep 600"))["conversationId"]
    wait_until(lambda: len(desk.sandboxes(name)) == 2, "the command has a sandbox")
    desk.call("DELETE", f"conversations/{chat}")
    wait_until(lambda: not desk.sandboxes(name), "its sandboxes have gone")


def test_deleting_a_member_at_work_frees_the_channel_and_those_who_follow_it(desk, model):
    name, room = desk.agent(**OPENAI), unique("room")
    desk.call("POST", "channels", {"name": room, "members": [{"agent": name, "engage": "always"}]})
    model.script += [model.held("late")]
    chat = desk.send(room, "hello")["conversationId"]
    wait_until(lambda: not model.script, "the model is asked")
    path, query = f"/v1/ui/chat/{room}/messages", {"stream": True, "all": True}
    with desk.http.stream("GET", path, params=query) as answer:
        events = map(json.loads, answer.iter_lines())
        assert next(events)["message"]["content"] == "hello"
        desk.call("DELETE", f"agents/{name}")
        assert next(events)["type"] == "idle"
    wait_until(lambda: desk.records(subject=chat, type="model.answered"), "the call is audited", 20)


def test_messages_that_cross_a_deletion_are_taken_or_refused(desk):
    room, names = unique("room"), [desk.agent() for _ in range(4)]
    members = [{"agent": each, "pattern": r"\w+\d"} for each in names]
    desk.call("POST", "channels", {"name": room, "members": members})
    with ThreadPoolExecutor(1) as pool:
        for gone in (*(f"agents/{each}" for each in names[:3]), f"channels/{room}"):
            body = {"agentGroupID": room, "text": "a" * 300}
            sending = pool.submit(desk.http.post, "/v1/ui/chat/send", json=body)
            desk.call("DELETE", gone)
            assert sending.result().status_code < 500


def test_a_cursor_outlasts_its_chat(desk):
    name = desk.agent()
    (old,) = desk.replies(name, "old")
    desk.call("DELETE", f"conversations/{old['conversationId']}")
    desk.send(name, "new")
    assert [each["content"] for each in desk.settle(name, cursor=old["cursor"])] == ["Echo: new"]


def test_an_mcp_tool_whose_schema_has_no_type_is_still_offered(desk, model):
    server = {"name": "a", "command": MCP_SERVER}
    name = desk.agent(provider="anthropic", model="m", image="minimal", mcp_servers=[server])
    model.script += ["ok"]
    assert desk.ask(name, "hello") == "ok"
    assert model.requests[0].body["tools"][0]["input_schema"] == {"type": "object"}


def test_an_mcp_server_whose_sandbox_was_stopped_starts_again(desk):
    name = desk.agent(image="minimal", mcp_servers=[{"name": "a", "command": MCP_SERVER}])
    assert desk.ask(name, order("a__hi")) == "hello"
    (sandbox,) = (each for each in desk.sandboxes(name) if each["image"] == "minimal")
    desk.call("DELETE", f"sandboxes/{sandbox['id']}")
    assert desk.ask(name, order("a__hi")) == "hello"


def test_what_a_lost_master_key_sealed_can_be_cleared_away(world, new_desk, tmp_path):
    (tmp_path / "key").write_text("5a" * 32)
    desk = new_desk(storage={"master_key_file": tmp_path / "key"})
    desk.agent("Old", tools=["request_access"])
    (answer,) = desk.replies("Old", order("request_access", tools=["list_dir"]))
    desk.server.stop()
    (tmp_path / "key").write_text("6b" * 32)
    sql(desk.server, "UPDATE approvals SET expires_at = 1")
    world.host.call(desk.server.start)

    wait_until(lambda: not desk.call("GET", "approvals", state="pending")["items"], "it expires")
    assert "another master key" in desk.call("GET", "approvals")["items"][0]["summary"]
    refusal = desk.refusal("GET", "agents")
    assert "Old: It was encrypted" in refusal["message"] and "delete agt-" in refusal["hint"]
    desk.call("DELETE", f"conversations/{answer['conversationId']}")
    desk.call("DELETE", "agents/Old")
    assert desk.ask(desk.agent("Old"), "hello") == "Echo: hello"


def test_a_kept_request_confirms_no_guess_at_its_text(desk):
    def digest(*parts):
        strings = (len(each).to_bytes(4, "big") + each + b"\0" for each in parts)
        return hashlib.sha256(b"".join(strings)).hexdigest()

    body = json.dumps({"agentGroupID": desk.agent(), "text": "yes"}).encode()
    sent = desk.http.post(
        "/v1/ui/chat/send", content=body, headers={"Idempotency-Key": unique("k")}
    )
    guess = digest(b"POST", b"/v1/ui/chat/send", b"", hashlib.sha256(body).hexdigest().encode())
    kept = sql(desk.server, "SELECT request FROM answers")
    assert sent.is_success and kept and (guess,) not in kept


@pytest.mark.slow
def test_large_definitions_are_opened_only_when_they_are_needed(desk, desk_with):
    own = desk_with(desk, project=unique("large"))
    texts = dict.fromkeys(["identity", "soul", "instructions"], "a" * 250_000)
    names = [own.agent(**texts) for _ in range(8)]
    listed = own.call("GET", "agents")
    rest = own.call("GET", "agents", cursor=listed["next_cursor"])["items"]
    assert [each["name"] for each in listed["items"] + rest] == names[::-1] and len(rest) == 2

    start = time.monotonic()
    assert own.agent(hands_to=names * 32)
    assert time.monotonic() - start < 2


def test_a_reading_goes_on_past_much_that_it_does_not_show(desk):
    name, room = desk.agent(), unique("room")
    desk.call("POST", "channels", {"name": room, "members": [{"agent": name, "otherwise": "drop"}]})
    for _ in range(18):
        desk.send(room, "a" * 250_000)
    said = [desk.ask(room, f"@{name}")]
    assert [each["content"] for each in desk.settle(room)] == said
    polled = desk.call("GET", f"ui/chat/{room}/messages")
    assert ([each["content"] for each in polled["messages"]], polled["busy"]) == (said, False)
