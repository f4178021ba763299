"""Chats with sealed agents, and what they hold. The route of each is the API's root.

`group` is an agent or a channel, by its id or name.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sandpen._api.sandboxes import once
from sandpen._protocol import (
    MAX_LIST_ITEMS,
    PATIENCE_SECONDS,
    Event,
    EventDecoder,
    Feed,
    Flow,
    Request,
    not_sandpen,
    pages,
    segment,
)
from sandpen.errors import TimedOutError, error_for
from sandpen.results import _Result

MAIN = "main"


@dataclass(frozen=True)
class Message(_Result):
    """A line of a chat. A `notice` is the server's own, such as why an agent could not answer."""

    id: str
    kind: Literal["message", "answer", "handoff", "notice"]
    content: str
    sender: str | None
    receiver: str | None
    untrusted: bool
    sent_at: datetime
    conversation_id: str
    cursor: str


@dataclass(frozen=True)
class Receipt(_Result):
    """A message is queued. The agents in `engaged` will answer, after `cursor`."""

    cursor: str
    message_id: str
    conversation_id: str
    engaged: list[str]


@dataclass(frozen=True)
class Conversation(_Result):
    """One thread with an agent or a channel."""

    id: str
    group_id: str
    thread: str
    project: str
    created_at: datetime


@dataclass(frozen=True)
class WorkspaceFile(_Result):
    """A file that an agent keeps in a conversation."""

    path: str
    size: int


class _LeaveError(Exception):
    """Ends the reading of a stream, which the server would keep open for ever."""


def _message(event: Event) -> Message:
    renamed = {"sent_at": event.get("timestamp"), "conversation_id": event.get("conversationId")}
    return Message.from_json({**event, **renamed})


def _path(route: str, group: str) -> str:
    return f"{route}/ui/chat/{segment(group)}/messages"


def send(
    route: str, group: str, text: str, *, thread: str = MAIN, untrusted: bool = False
) -> Flow[Receipt]:
    """Queues a message, and returns at once. Set `untrusted` if it holds outside text."""
    body = {"agentGroupID": group, "text": text, "thread": thread, "untrusted": untrusted}
    path = f"{route}/ui/chat/send"
    sent = (yield Request("POST", path, json=body, headers=once(), repeatable=True)) or {}
    renamed = {"message_id": sent.get("messageId"), "conversation_id": sent.get("conversationId")}
    return Receipt.from_json({**sent, **renamed})


def ask(
    route: str,
    group: str,
    text: str,
    *,
    thread: str = MAIN,
    untrusted: bool = False,
    everything: bool = False,
    timeout_seconds: float | None = None,
) -> Flow[list[Message]]:
    """Sends a message, and gives the answers and notices that follow until the chat is idle."""
    sent = yield from send(route, group, text, thread=thread, untrusted=untrusted)
    return (
        yield from wait(
            route,
            group,
            thread=thread,
            after=sent.cursor,
            everything=everything,
            timeout_seconds=timeout_seconds,
        )
    )


def wait(
    route: str,
    group: str,
    *,
    thread: str = MAIN,
    after: str | None = None,
    everything: bool = False,
    timeout_seconds: float | None = None,
) -> Flow[list[Message]]:
    """Like `messages`, once the chat is idle. After `TimedOutError` the agents work on."""
    deadline = time.monotonic() + (math.inf if timeout_seconds is None else timeout_seconds)
    found: list[Message] = []
    idle = False

    def sink(chunk: bytes) -> None:
        nonlocal idle
        events = list(decoder.feed(chunk))
        found.extend(each for event in events for each in _decode(event))
        idle = any(event.get("type") == "idle" for event in events)
        # A stream's patience is fixed, so near the deadline it is opened again with what is left.
        if idle or (events and deadline - time.monotonic() < PATIENCE_SECONDS):
            raise _LeaveError

    while not idle and (left := deadline - time.monotonic()) > 0:
        decoder = EventDecoder()
        cursor = found[-1].cursor if found else after
        query = {"thread": thread, "cursor": cursor, "all": everything, "stream": True}
        patience = min(left, PATIENCE_SECONDS)
        try:
            yield Request("GET", _path(route, group), query, patience=patience, sink=sink)
        except _LeaveError:
            continue
        except TimedOutError:
            if left > PATIENCE_SECONDS:
                raise
            break
        raise not_sandpen("a chat that ends before it is idle")
    if idle:
        return found
    message = f"{group} is still at work after {timeout_seconds} seconds"
    raise error_for("timeout", message, f"agents.wait() with after={after!r} gives the answers.")


def messages(
    route: str,
    group: str,
    *,
    thread: str = MAIN,
    after: str | None = None,
    everything: bool = False,
) -> Flow[list[Message]]:
    """The answers and notices so far, oldest first, or those `after` a cursor.

    With `everything`, people's messages and hand-offs too.
    """
    found: list[Message] = []
    while len(found) < MAX_LIST_ITEMS:
        query = {"thread": thread, "cursor": after, "all": everything, "limit": 1000}
        page = yield Request("GET", _path(route, group), query)
        if not page or not isinstance(page.get("messages"), list):
            raise not_sandpen("an answer that is no chat")
        found.extend(map(_message, page["messages"]))
        if not page["messages"] or not page.get("busy"):
            return found
        after = found[-1].cursor
    raise error_for("too_large", f"The chat has over {MAX_LIST_ITEMS} messages", "Use follow().")


def _decode(event: Event) -> Iterator[Message]:
    if event.get("type") == "message":
        yield _message(event.get("message") or {})


def follow(
    route: str,
    group: str,
    *,
    thread: str = MAIN,
    after: str | None = None,
    everything: bool = False,
) -> Feed[Message]:
    """Like `messages`, and then new ones as they come, without end."""
    query = {"thread": thread, "cursor": after, "all": everything, "stream": True}
    return Feed(Request("GET", _path(route, group), query), _decode)


def handoffs(route: str, *, limit: int | None = 100) -> Flow[list[Message]]:
    """The newest `limit` hand-offs of all chats, newest first."""
    return pages(f"{route}/handoffs", {}, _message, limit)


def conversations(
    route: str, group: str | None = None, *, limit: int | None = None
) -> Flow[list[Conversation]]:
    """The chats, or those with one agent or channel. Newest first."""
    return pages(f"{route}/conversations", {"group": group}, Conversation.from_json, limit)


def delete_conversation(route: str, conversation_id: str) -> Flow[None]:
    """Destroys a chat's messages, histories, files and keys."""
    yield Request("DELETE", f"{route}/conversations/{segment(conversation_id)}")


def files(
    route: str, conversation_id: str, *, agent: str | None = None
) -> Flow[list[WorkspaceFile]]:
    """An agent's files in a chat: by default, those of the agent that the chat is with."""
    path = f"{route}/conversations/{segment(conversation_id)}/files"
    answer = yield Request("GET", path, {"agent": agent})
    if not answer or not isinstance(answer.get("items"), list):
        raise not_sandpen("an answer that is no list")
    return [WorkspaceFile.from_json(each) for each in answer["items"]]


def read_file(
    route: str, conversation_id: str, path: str, *, agent: str | None = None
) -> Flow[str]:
    """The text of one of those files."""
    content = bytearray()
    target = f"{route}/conversations/{segment(conversation_id)}/files/content"
    yield Request("GET", target, {"agent": agent, "path": path}, sink=content.extend)
    return content.decode(errors="replace")
