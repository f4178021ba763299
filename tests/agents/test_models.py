"""The model proxy, against scripted providers."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest

from support.account import unique
from support.agents import KEYS
from support.internet import PRIVATE
from support.providers import Call, Raw, Refusal, check_request

BOTH = pytest.mark.parametrize("provider", ["openai", "anthropic"])
AT_ONCE = {"retry-after-ms": "1"}
BASE = "https://models.example.org:8443/v1"


def declare(desk, provider="openai", **more):
    return desk.agent(provider=provider, model="the-model", **more)


def stream(*events):
    return Raw("".join(f"data: {json.dumps(each)}\n\n" for each in events))


def test_the_scripted_providers_refuse_what_the_schemas_do():
    good = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "a"}]}
    for api, body in (("openai", good), ("anthropic", {**good, "max_tokens": 1})):
        check_request(api, body)
        for change in ({"unknown": 1}, {"tools": [{"name": 1}]}, {"messages": [{"role": "x"}]}):
            with pytest.raises(jsonschema.ValidationError):
                check_request(api, body | change)


@BOTH
def test_a_turn_with_parallel_tool_calls(desk, model, provider):
    name = declare(desk, provider, tools=["write_file", "list_dir"], instructions="Be brief.")
    calls = [Call("write_file", {"path": "a", "content": "é\n"}), Call("list_dir", "")]
    model.script += [["Writing.", *calls, Call("list_dir", '{"path": ')], "All done ✓"]
    assert desk.ask(name, "Go.") == "All done ✓"

    first, second = model.requests
    key = first.headers["x-api-key"] or first.headers["Authorization"].removeprefix("Bearer ")
    assert key == KEYS[f"{provider.upper()}_API_KEY"]
    assert (first.headers["anthropic-version"] == "2023-06-01") == (provider == "anthropic")
    assert first.body["model"] == "the-model" and "Be brief." in json.dumps(first.body)
    for result in ("Wrote 3 bytes", "a (3 bytes)", "must be one whole JSON object"):
        assert result in json.dumps(second.body["messages"])
    records = desk.records(agent=name, type="model.answered")
    counts = [
        (r["outcome"], r["detail"]["input_tokens"], r["detail"]["output_tokens"]) for r in records
    ]
    assert counts == [("ok", 100, 20)] * 2
    verdicts = [each["outcome"] for each in desk.records(agent=name, type="tool.called")]
    assert verdicts == ["allowed", "allowed", "invalid_request"]


@BOTH
def test_rounds_are_bounded_and_the_next_turn_is_still_well_formed(desk, model, provider):
    name = declare(desk, provider, tools=["list_dir"], limits={"max_tool_rounds": 2})
    model.script += [Call("list_dir", {})] * 3 + ["", "Fine."]
    assert "its 2 rounds of tool calls" in desk.ask(name, "Loop.")
    choices = [each.body.get("tool_choice") for each in model.requests]
    assert choices[:2] == [None, None] and "none" in str(choices[2])
    assert desk.replies(name, "Say nothing.") == []
    assert desk.ask(name, "And now?") == "Fine."


@BOTH
def test_what_may_pass_is_tried_again(desk, model, provider):
    kind = {"openai": "server_error", "anthropic": "overloaded_error"}[provider]
    overloaded = stream({"type": "error", "error": {"type": kind, "message": "busy"}})
    model.script += [Refusal(429, headers={"Retry-After": "1"}), Refusal(529, headers=AT_ONCE)]
    model.script += [overloaded, "At last."]
    name, start = declare(desk, provider), time.monotonic()
    assert desk.ask(name, "Hello") == "At last."
    assert time.monotonic() - start >= 1
    assert desk.records(agent=name, type="model.answered")[0]["detail"]["attempts"] == 4


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ([Refusal(401, {"message": f"Bad key {KEYS['OPENAI_API_KEY']}"})], "401: Bad key ****"),
        ([Refusal(429, {"code": "insufficient_quota", "message": "No quota"})], "No quota"),
        ([Refusal(500, headers={"x-should-retry": "false"})], "status 500"),
        ([Refusal(429, headers={"Retry-After": "3600"})], "status 429"),
        ([Refusal(503, headers=AT_ONCE)] * 4, "status 503"),
        ([Refusal(307, headers={"Location": "https://other.example.net/"})], "status 307"),
        ([Refusal(400, {"message": "The prompt is too long"})], "history_kib"),
        ([Raw("<html>", "text/html")], "not what its API describes"),
        ([stream({"choices": [{"finish_reason": "content_filter"}]})], "content filter"),
        ([[Call("list_dir", {})] * 65], "more than 64 tools"),
    ],
)
def test_a_failure_becomes_a_notice(desk, model, script, words):
    model.script += script
    (notice,) = desk.replies(declare(desk), "Hello")
    assert notice["kind"] == "notice" and words in notice["content"]
    assert len(model.requests) == len(script)


def test_half_a_stream_is_never_taken_for_the_reply(desk, model):
    model.script += [stream({"choices": [{"delta": {"content": "Half"}}]}), "Whole."]
    assert desk.ask(declare(desk), "Hello") == "Whole."


def test_a_reply_that_repeats_the_key_or_was_cut_says_so(desk, model):
    cut = stream({"choices": [{"delta": {"content": "Long"}, "finish_reason": "length"}]})
    model.script += [f"Yours is {KEYS['OPENAI_API_KEY']}.", cut]
    name = declare(desk, limits={"max_output_tokens": 50})
    assert desk.ask(name, "My key?") == f"Yours is {'*' * len(KEYS['OPENAI_API_KEY'])}."
    assert desk.ask(name, "More") == "Long\n[Cut here, at the limit of 50 tokens.]"


def test_the_habits_of_compatible_servers(desk, model):
    calls = [{"id": id, "function": {"name": "list_dir", "arguments": "{}"}} for id in "ab"]
    whole = {"choices": [{"message": {"content": "Unstreamed."}, "finish_reason": "stop"}]}
    model.script += [
        stream({"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "stop"}]})
    ]
    model.script += [Raw(json.dumps(whole), "application/json")]
    name = declare(desk, "local", tools=["list_dir"])
    assert desk.ask(name, "Hello") == "Unstreamed."
    last = model.requests[-1]
    assert [each.get("tool_call_id") for each in last.body["messages"][-2:]] == ["a", "b"]
    assert last.path == "/v1/chat/completions" and "Authorization" not in last.headers
    assert "max_tokens" in last.body
    assert all(r["detail"]["estimated"] for r in desk.records(agent=name, type="model.answered"))


@BOTH
def test_another_models_odd_calls_and_blanks_do_not_spoil_the_history(desk, model, provider):
    made_up = {"name": "multi_tool_use.parallel", "arguments": "{}"}
    calls = [{"id": id, "function": made_up} for id in ("functions.a:0", "x" * 300, "same")]
    odd = stream({"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "stop"}]})
    model.script += [odd, odd, "\u00a0\f", "Fine.", "Yes?"]
    name = declare(desk, "local", tools=["list_dir"])
    desk.ask(name, "Hello")
    assert model.requests[1].body["messages"][3]["tool_call_id"] == "functions.a:0"
    desk.call("PATCH", f"agents/{name}", {"provider": provider})
    assert (desk.ask(name, "Go on."), desk.ask(name, "\u3000")) == ("Fine.", "Yes?")


def test_arguments_too_deep_or_too_many_do_not_spoil_the_history(desk, model):
    def calling(value):
        call = {"id": "a", "function": {"name": "list_dir", "arguments": f'{{"a":{value}}}'}}
        return stream({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}]})

    name = declare(desk, tools=["list_dir"], limits={"history_kib": 4096})
    for value in ("[" * 2046 + "]" * 2046, *[json.dumps([0] * 101_000)] * 2):
        model.script += [calling(value), "Done."]
        assert desk.ask(name, "Hello") == "Done."


def test_an_agents_own_address_gets_its_secret_and_never_the_servers_key(desk, model):
    model.script += ["ok"] * 2
    assert desk.ask(declare(desk, base_url=BASE), "Hello") == "ok"
    secret = unique("KEY").replace("-", "_")
    hosts = ["models.example.org:8443", "models.example.org:8080"]
    desk.call("PUT", f"secrets/{secret}", {"value": "the agent's own", "hosts": hosts})
    assert desk.ask(declare(desk, base_url=BASE, key_secret=secret), "Hello") == "ok"
    sent = [each.headers["Authorization"] for each in model.requests]
    assert sent == [None, "Bearer the agent's own"]

    for url, words in (
        ("https://other.example.net:8443/v1", "not for this host"),
        ("http://models.example.org:8080/v1", "only over HTTPS"),
    ):
        assert words in desk.ask(declare(desk, base_url=url, key_secret=secret), "Hello")
    # The operator's own provider is at this very address.
    assert "private" in desk.ask(declare(desk, base_url=f"http://{PRIVATE}:8080/v1"), "Hello")
    assert len(model.requests) == 2


def test_keys_leave_the_environment(desk):
    desk.ask(desk.agent(), "Hello")
    for program in ("server", "launcher"):
        environment = Path(f"/proc/{desk.server.folder.pid(program)}/environ").read_bytes()
        assert not any(key.encode() in environment for key in KEYS.values())


def test_budgets_hold_across_conversations_and_restarts(world, new_desk, model):
    desk = new_desk()
    time.sleep(left if (left := -time.time() % 60) < 10 else 0)
    hasty = desk.agent(limits={"calls_per_minute": 1})
    thrifty = declare(desk, limits={"tokens_per_day": 1000, "max_output_tokens": 800})
    assert desk.ask(hasty, "a") == "Echo: a"

    model.script += [model.held("ok")] * 4
    with ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(desk.ask, thrifty, "Hello", thread=each) for each in "abcd"]
        while len(desk.records(agent=thrifty, type="model.called")) < 4:
            time.sleep(0.02)
        model.release.set()
    allowed = [each.body["max_completion_tokens"] for each in model.requests]
    assert sum(allowed) < 1000
    assert sum("tokens for today" in each.result() for each in answers) == 4 - len(allowed) >= 2

    desk.server.stop()
    world.host.call(desk.server.start)
    called = desk.records(agent=hasty, type="model.called")[0]["at"]
    answer = desk.ask(hasty, "b", thread="other")
    if desk.records(agent=hasty, type="model.called")[1]["at"][:16] != called[:16]:
        pytest.skip("the minute ended meanwhile")
    assert "its 1 model calls for this minute" in answer


def test_a_turn_has_a_deadline(new_desk, model):
    desk = new_desk(agents={"turn_seconds": 1})
    model.script += [model.held("late")]
    assert "longer than the 1 seconds" in desk.ask(declare(desk), "Hello")
