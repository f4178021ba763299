"""Declaring sealed agents and their channels. The route of each is the API's root."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from sandpen._api.approvals import Approval
from sandpen._api.sandboxes import once
from sandpen._protocol import Event, Flow, Request, pages, segment
from sandpen._skill_folder import read_skill
from sandpen.results import _Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AgentLimits(TypedDict, total=False):
    """Those that are left out stay as they were. docs/agents.md has the defaults."""

    max_tool_rounds: int
    calls_per_minute: int
    tokens_per_day: int
    max_output_tokens: int
    history_kib: int
    idle_seconds: int


class McpServer(TypedDict, total=False):
    """It needs a `name`, and either a `url` or a `command`."""

    name: str
    url: str | None
    command: str | None
    secret: str | None
    kind: Literal["reads", "executes", "neutral"] | None


class AgentSettings(TypedDict, total=False):
    """What is None or absent is left as it is. An empty string unsets a field."""

    provider: str | None
    model: str | None
    base_url: str | None
    key_secret: str | None
    identity: str | None
    soul: str | None
    instructions: str | None
    image: str | None
    tools: Sequence[str] | None
    allow_hosts: Sequence[str] | None
    hands_to: Sequence[str] | None
    mcp_servers: Sequence[McpServer] | None
    limits: AgentLimits | None


class Member(TypedDict, total=False):
    """An `agent`'s place in a channel."""

    agent: str
    engage: Literal["mention", "sticky", "pattern", "always"]
    pattern: str | None
    priority: int
    exclusive: bool
    otherwise: Literal["remember", "drop"]


@dataclass(frozen=True)
class AgentWarning(_Result):
    """Something that cannot work yet, and its fix."""

    message: str
    hint: str | None


@dataclass(frozen=True)
class Skill(_Result):
    """A folder that an agent can read, and the tools that came with it."""

    name: str
    description: str
    tools: list[str]


@dataclass(frozen=True)
class Agent(_Result):
    """A sealed agent. `handle` is its name as a mention spells it."""

    id: str
    name: str
    handle: str
    project: str
    key_id: str
    provider: str
    model: str | None
    base_url: str | None
    key_secret: str | None
    identity: str | None
    soul: str | None
    instructions: str | None
    image: str | None
    tools: list[str]
    allow_hosts: list[str]
    hands_to: list[str]
    mcp_servers: list[McpServer]
    limits: AgentLimits
    skills: list[Skill]
    warnings: list[AgentWarning]
    created_at: datetime
    updated_at: datetime | None


@dataclass(frozen=True)
class Channel(_Result):
    """A chat room for several agents. Its members are in the order that they speak."""

    id: str
    name: str
    handle: str
    project: str
    members: list[Member]
    created_at: datetime
    updated_at: datetime | None


def _agent(answer: Event) -> Agent:
    agent = Agent.from_json(answer)
    return replace(
        agent,
        skills=[Skill.from_json(each) for each in answer.get("skills") or ()],
        warnings=[AgentWarning.from_json(each) for each in answer.get("warnings") or ()],
    )


def _channel(answer: Event) -> Channel:
    channel = Channel.from_json(answer)
    # So that the members can be passed back to an update, which takes no id.
    for member in answer.get("members") or ():
        member.pop("agent_id", None)
    return channel


def _write(method: str, path: str, body: Mapping[str, Any], **query: object) -> Request:
    return Request(method, path, query, body, headers=once(), repeatable=True)


def create(
    route: str, name: str, *, dry_run: bool = False, **settings: Unpack[AgentSettings]
) -> Flow[Agent]:
    """Declares an agent; look at its `warnings`. `dry_run` checks it, and stores nothing."""
    body = {"name": name, **settings}
    return _agent((yield _write("POST", f"{route}/agents", body, dry_run=dry_run)))


def list_agents(route: str, *, limit: int | None = None) -> Flow[list[Agent]]:
    """The agents, newest first."""
    return pages(f"{route}/agents", {}, _agent, limit)


def get(route: str, id_or_name: str) -> Flow[Agent]:
    """Finds an agent."""
    return _agent((yield Request("GET", f"{route}/agents/{segment(id_or_name)}")))


def update(
    route: str, id_or_name: str, *, name: str | None = None, **settings: Unpack[AgentSettings]
) -> Flow[Agent]:
    """Changes an agent, for which this key pays from now on. A list replaces the whole list."""
    path = f"{route}/agents/{segment(id_or_name)}"
    return _agent((yield _write("PATCH", path, {"name": name, **settings})))


def delete(route: str, id_or_name: str) -> Flow[None]:
    """Deletes an agent, with its conversations."""
    yield Request("DELETE", f"{route}/agents/{segment(id_or_name)}")


def add_skill(route: str, agent: str, folder: str | os.PathLike[str]) -> Flow[Approval]:
    """Asks for the skill in `folder` to be added. Nothing changes until another key approves."""
    path = f"{route}/agents/{segment(agent)}/skills"
    return Approval.from_json((yield _write("POST", path, {"files": read_skill(folder)})))


def remove_skill(route: str, agent: str, name: str) -> Flow[None]:
    """Takes a skill away, with the tools that came with it."""
    yield Request("DELETE", f"{route}/agents/{segment(agent)}/skills/{segment(name)}")


def _members(members: Sequence[str | Member] | None) -> list[Member] | str | None:
    # A lone name is left for the server to refuse, rather than read as its letters.
    if members is None or isinstance(members, str):
        return members
    return [{"agent": each} if isinstance(each, str) else each for each in members]


def create_channel(route: str, name: str, members: Sequence[str | Member]) -> Flow[Channel]:
    """Makes a channel. A member that is only a name answers when it is mentioned."""
    body = {"name": name, "members": _members(members)}
    return _channel((yield _write("POST", f"{route}/channels", body)))


def list_channels(route: str, *, limit: int | None = None) -> Flow[list[Channel]]:
    """The channels, newest first."""
    return pages(f"{route}/channels", {}, _channel, limit)


def get_channel(route: str, id_or_name: str) -> Flow[Channel]:
    """Finds a channel."""
    return _channel((yield Request("GET", f"{route}/channels/{segment(id_or_name)}")))


def update_channel(
    route: str,
    id_or_name: str,
    *,
    name: str | None = None,
    members: Sequence[str | Member] | None = None,
) -> Flow[Channel]:
    """Renames a channel, or replaces all its members."""
    path = f"{route}/channels/{segment(id_or_name)}"
    body = {"name": name, "members": _members(members)}
    return _channel((yield _write("PATCH", path, body)))


def delete_channel(route: str, id_or_name: str) -> Flow[None]:
    """Deletes a channel with its conversations. Its agents stay."""
    yield Request("DELETE", f"{route}/channels/{segment(id_or_name)}")
