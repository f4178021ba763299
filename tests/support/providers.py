"""Scripted model providers. Requests and replies are held to the types of the providers' own SDKs,
which are generated from their published schemas."""

import json
import re
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from typing import NamedTuple

import jsonschema
import pydantic


class Call(NamedTuple):
    name: str
    arguments: object


class Refusal(NamedTuple):
    status: int
    error: dict = {}  # noqa: RUF012 - it is never changed
    headers: dict = {}  # noqa: RUF012


class Raw(NamedTuple):
    body: str
    type: str = "text/event-stream"


def _close(schema):
    if isinstance(schema, dict) and "properties" in schema and schema.get("type") == "object":
        schema.setdefault("additionalProperties", False)
    for each in schema.values() if isinstance(schema, dict) else schema:
        if isinstance(each, dict | list):
            _close(each)
    return schema


@cache
def _types(api):
    if api == "openai":
        from openai.types.chat import ChatCompletionChunk as Event
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as P
    else:
        from anthropic.types import RawMessageStreamEvent as Event
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as P
    schema = _close(pydantic.TypeAdapter(P).json_schema())
    return jsonschema.Draft202012Validator(schema), pydantic.TypeAdapter(Event)


def check_request(api, body):
    """Beyond the schema, both demand that each call is followed at once by its result."""
    _types(api)[0].validate(body)
    owed = []
    for message in body["messages"]:
        blocks = message["content"] if isinstance(message["content"], list) else []
        results = [each["tool_use_id"] for each in blocks if each["type"] == "tool_result"]
        if message["role"] == "tool":
            assert owed.pop(0) == message["tool_call_id"]
            continue
        assert results == owed
        assert all(each["text"].strip() for each in blocks if each["type"] == "text")
        owed = [each["id"] for each in message.get("tool_calls", [])]
        owed += [each["id"] for each in blocks if each["type"] == "tool_use"]
    assert not owed and body["messages"][-1]["role"] != "assistant"
    _check_names(api, body)


def _check_names(api, body):
    if api == "openai":
        calls = [c | c["function"] for m in body["messages"] for c in m.get("tool_calls", [])]
    else:
        blocks = [b for m in body["messages"] if type(m["content"]) is list for b in m["content"]]
        calls = [each for each in blocks if each["type"] == "tool_use"]
    assert all(re.fullmatch(r"[\w-]{1,64}", each["name"], re.ASCII) for each in calls)
    if api == "anthropic" or "max_completion_tokens" in body:
        assert all(re.fullmatch(r"[\w-]{1,40}", each["id"], re.ASCII) for each in calls)
        assert len({each["id"] for each in calls}) == len(calls)


def _pieces(value):
    text = value if isinstance(value, str) else json.dumps(value)
    return [text[i : i + 7] for i in range(0, len(text), 7)]


def _openai_events(parts, ids):
    def chunk(delta=None, reason=None, **more):
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": reason}]
        head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return {**head, "choices": choices, **more}

    yield chunk({"role": "assistant"})
    calls = [each for each in parts if isinstance(each, Call)]
    yield from (chunk({"content": p}) for t in parts if isinstance(t, str) for p in _pieces(t))
    for index, call in enumerate(calls):
        head = {"index": index, "id": next(ids), "type": "function"}
        yield chunk({"tool_calls": [{**head, "function": {"name": call.name, "arguments": ""}}]})
        for piece in _pieces(call.arguments):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, "tool_calls" if calls else "stop")
    yield chunk(usage={"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120})


def _anthropic_events(parts, ids):
    usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    for index, part in enumerate(parts):
        if isinstance(part, Call):
            block = {"type": "tool_use", "id": next(ids), "name": part.name, "input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": p} for p in _pieces(part.arguments)
            ]
        else:
            block = {"type": "text", "text": ""}
            deltas = [{"type": "text_delta", "text": each} for each in _pieces(part)]
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if any(isinstance(each, Call) for each in parts) else "end_turn"
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": reason},
        "usage": {"output_tokens": 20},
    }
    yield {"type": "message_stop"}


class Model:
    """Each request takes the next of `script`: text, a Call, a list of those, a Refusal, a Raw
    body, or a function of the request that gives one."""

    def __init__(self):
        self.script, self.requests, self.faults = [], [], []
        self.release = threading.Event()
        self._ids = (f"call_{number}" for number in range(1 << 30))
        self.handler = type("Handler", (_Handler,), {"model": self})

    def held(self, step):
        """A step that waits for `release`."""
        return lambda _: self.release.wait(60) and step

    def answer(self, request):
        api = "anthropic" if request.path.endswith("/messages") else "openai"
        self.requests.append(request)
        check_request(api, request.body)
        step = self.script.pop(0)
        step = step(request) if callable(step) else step
        if isinstance(step, Refusal | Raw):
            return step
        events = _anthropic_events if api == "anthropic" else _openai_events
        body = ": a comment\r\n\r\n"
        for event in events(step if type(step) is list else [step], self._ids):
            _types(api)[1].validate_python(event)
            body += f"event: {event['type']}\n" if api == "anthropic" else ""
            body += f"data: {json.dumps(event)}\n\n"
        return Raw(body + ("data: [DONE]\n\n" if api == "openai" else ""))


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            reply = self.model.answer(
                SimpleNamespace(path=self.path, headers=self.headers, body=body)
            )
        except Exception as fault:
            self.model.faults.append(fault)
            reply = Refusal(400, {"message": repr(fault)[:300]})
        refused = isinstance(reply, Refusal)
        self.send_response(reply.status if refused else 200)
        self.send_header("Content-Type", "application/json" if refused else reply.type)
        for name, value in (reply.headers if refused else {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((json.dumps({"error": reply.error}) if refused else reply.body).encode())
