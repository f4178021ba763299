"""A sandbox's network rules and connections, and the server's secrets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypedDict

from sandpen._protocol import Flow, Request, pages, segment
from sandpen.results import _Result

SECRETS_ROUTE = "/v1/secrets"


class Rules(TypedDict, total=False):
    """What a sandbox may reach. With `allow`, nothing else; `deny` wins over it."""

    internet: bool
    allow: Sequence[str] | None
    deny: Sequence[str] | None


@dataclass(frozen=True)
class NetworkInfo(_Result):
    """A sandbox's rules, and the names of its secrets. `allow` is None if it has no such list."""

    internet: bool
    allow: list[str] | None
    deny: list[str]
    secrets: list[str]
    lists: list[str]
    """The server's lists that rules can name, such as "@pypi"."""


@dataclass(frozen=True)
class Connection(_Result):
    """A connection, or with no `port` a look-up that failed. Bytes are counted when it ends."""

    id: str
    host: str
    port: int | None
    address: str | None
    verdict: str
    started_at: datetime
    ended_at: datetime | None
    bytes_sent: int
    bytes_received: int
    secrets: list[str]


@dataclass(frozen=True)
class Secret(_Result):
    """All that can be read of a secret."""

    name: str
    project: str
    hosts: list[str]
    created_at: datetime
    updated_at: datetime


def listed(value: object) -> object:
    """Any collection as a list. A lone string stays, for the server to refuse and not to spell."""
    return list(value) if isinstance(value, (tuple, set, frozenset)) else value


def encode(rules: Rules) -> dict[str, Any]:
    """The rules as the API takes them."""
    return {name: listed(value) for name, value in rules.items()}


def get_rules(route: str) -> Flow[NetworkInfo]:
    """The rules as they are now."""
    return NetworkInfo.from_json((yield Request("GET", route)))


def set_rules(
    route: str,
    rules: Rules | None = None,
    /,
    *,
    internet: bool | None = None,
    allow: Sequence[str] | None = None,
    deny: Sequence[str] | None = None,
) -> Flow[NetworkInfo]:
    """Replaces all the rules, and cuts the connections that the new ones do not allow."""
    given = {"internet": internet, "allow": listed(allow), "deny": listed(deny)}
    body = encode(rules or {}) | {name: each for name, each in given.items() if each is not None}
    return NetworkInfo.from_json((yield Request("PUT", route, json=body, repeatable=True)))


def connections(route: str, *, limit: int | None = None) -> Flow[list[Connection]]:
    """What the sandbox has connected to or been refused, newest first."""
    return (yield from pages(f"{route}/connections", {}, Connection.from_json, limit))


def set_secret(route: str, name: str, value: str, *, hosts: Sequence[str]) -> Flow[Secret]:
    """Makes or replaces a secret, which is sent only to `hosts`, over HTTPS."""
    body = {"value": value, "hosts": listed(hosts)}
    answer = yield Request("PUT", f"{route}/{segment(name)}", json=body, repeatable=True)
    return Secret.from_json(answer)


def get_secret(route: str, name: str) -> Flow[Secret]:
    """A secret's hosts and times. Nothing gives its value."""
    return Secret.from_json((yield Request("GET", f"{route}/{segment(name)}")))


def list_secrets(route: str) -> Flow[list[Secret]]:
    """The secrets, newest first."""
    return (yield from pages(route, {}, Secret.from_json))


def delete_secret(route: str, name: str) -> Flow[None]:
    """Deletes a secret. Its placeholders stop working at once."""
    yield Request("DELETE", f"{route}/{segment(name)}")
