"""Sealed agents through the HTTP API, with every answer held to the document."""

import json

from support.account import unique
from support.api import connect

KEYS = {f"{name}_API_KEY": f"decoy-{name.lower()}-key" for name in ("OPENAI", "ANTHROPIC", "BRAVE")}


def order(tool, **arguments):
    """A line that makes the mock provider call a tool."""
    return f"/tool {tool} {json.dumps(arguments)}"


class Desk:
    """One key's view of a server's agents."""

    def __init__(self, server, key=None):
        self.server = server
        self.http = connect(server, key)

    def close(self):
        self.http.close()

    def call(self, method, path, body=None, **parameters):
        answer = self.http.request(method, f"/v1/{path}", json=body, params=parameters or None)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def refusal(self, method, path, body=None):
        answer = self.http.request(method, f"/v1/{path}", json=body)
        assert not answer.is_success, answer.text
        return answer.json()["error"]

    def agent(self, name=None, **definition):
        """Declares one, by default a mock, and gives its name."""
        body = {"name": name or unique("agent"), "provider": "mock", **definition}
        return self.call("POST", "agents", body)["name"]

    def key(self, **settings):
        return self.call("POST", "keys", {"name": unique("desk"), **settings})["secret"]

    def send(self, group, text, **options):
        return self.call("POST", "ui/chat/send", {"agentGroupID": group, "text": text, **options})

    def settle(self, group, **parameters):
        """The chat's messages, once its queue is empty."""
        messages, path = [], f"/v1/ui/chat/{group}/messages"
        with self.http.stream("GET", path, params={"stream": True, **parameters}) as answer:
            assert answer.is_success, answer.read()
            for event in map(json.loads, answer.iter_lines()):
                assert event["type"] != "error", event
                if event["type"] == "idle":
                    return messages
                if event["type"] == "message":
                    messages.append(event["message"])
        raise AssertionError("the stream ended")

    def replies(self, group, *lines, thread="main", **options):
        sent = self.send(group, "\n".join(lines), thread=thread, **options)
        return self.settle(group, cursor=sent["cursor"], thread=thread)

    def ask(self, group, *lines, **options):
        """The text of the one reply."""
        (reply,) = self.replies(group, *lines, **options)
        return reply["content"]

    def records(self, **filters):
        return self.call("GET", "audit", limit=1000, **filters)["items"][::-1]

    def sandboxes(self, agent):
        """Those that run for the agent."""
        found = self.call("GET", "sandboxes", label=f"agent={agent}")["items"]
        return [each for each in found if each["state"] == "running"]

    def approve(self, request, **body):
        digest = self.call("GET", f"approvals/{request}")["digest"]
        return self.call("POST", f"approvals/{request}/approve", {"digest": digest, **body})
