"""A stand-in for a hosted model: OpenAI's chat API on loopback, answered by a function."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Conversation:
    """One request to the model."""

    request: dict[str, Any]

    def said(self, *roles: str) -> list[str]:
        return [each["content"] for each in self.request["messages"] if each["role"] in roles]

    @property
    def prompt(self) -> str:
        return "\n".join(self.said("system", "user"))

    @property
    def results(self) -> list[str]:
        """What the tools have answered so far."""
        return self.said("tool")


# A reply is the final answer, or tool calls as (name, arguments).
Reply = str | list[tuple[str, dict[str, Any]]]
Script = Callable[[Conversation], Reply]


class ScriptedModel(ThreadingHTTPServer):
    """Serves `script` at `url` while its `with` block is open."""

    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.conversations: list[Conversation] = []
        # What makes this the model of a program that names none.
        self.environment = {
            "MODEL": "openai/scripted",
            "OPENAI_API_BASE": self.url,
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": "unused",
        }

    def __enter__(self) -> "ScriptedModel":
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        conversation = Conversation(request)
        self.server.conversations.append(conversation)
        body = json.dumps(_completion(self.server.script(conversation), request)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def _completion(reply: Reply, request: dict[str, Any]) -> dict[str, Any]:
    turn = len(request["messages"])
    message: dict[str, Any] = {"role": "assistant", "content": None}
    if isinstance(reply, str):
        message["content"] = reply
    else:
        message["tool_calls"] = [
            {
                "id": f"call_{turn}_{number}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for number, (name, arguments) in enumerate(reply)
        ]
    reason = "stop" if isinstance(reply, str) else "tool_calls"
    return {
        "id": f"scripted-{turn}",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    }
