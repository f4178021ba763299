"""Keys, projects and costs. The route of each is the API's root."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Literal, TypedDict

from sandpen._protocol import Flow, Request, pages, segment
from sandpen.account import Key, Project, UsageReport

if TYPE_CHECKING:
    from typing_extensions import Unpack


class KeySettings(TypedDict, total=False):
    """`role` is owner, full, read-only or approver. What is None or absent is left as it is."""

    role: str | None
    project: str | None
    daily_limit_micros: int | Literal["none"] | None
    expires_in_seconds: float | None


def _key(request: Request) -> Flow[Key]:
    return Key.from_json((yield request))


def create_key(
    route: str, name: str, *, e2b: bool = False, **settings: Unpack[KeySettings]
) -> Flow[Key]:
    """Makes a key, by default a full one in this key's project. Its `secret` is given only now."""
    return _key(Request("POST", f"{route}/keys", json={"name": name, "e2b": e2b, **settings}))


def list_keys(route: str) -> Flow[list[Key]]:
    """Every key, revoked ones too, and the users of the unix socket. Newest first."""
    return pages(f"{route}/keys", {}, Key.from_json)


def get_key(route: str, id_or_name: str) -> Flow[Key]:
    """One key, with what it has spent today."""
    return _key(Request("GET", f"{route}/keys/{segment(id_or_name)}"))


def own_key(route: str) -> Flow[Key]:
    """The key that this client uses, with what it has spent today."""
    return _key(Request("GET", f"{route}/me"))


def update_key(route: str, id_or_name: str, **settings: Unpack[KeySettings]) -> Flow[Key]:
    """Changes a key. `daily_limit_micros="none"` lifts its limit."""
    path = f"{route}/keys/{segment(id_or_name)}"
    return _key(Request("PATCH", path, json=settings, repeatable=True))


def revoke_key(route: str, id_or_name: str) -> Flow[Key]:
    """Ends a key for good. Its sandboxes run on to the end of their leases."""
    return _key(Request("DELETE", f"{route}/keys/{segment(id_or_name)}", repeatable=True))


def approve_login(
    route: str, code: str, *, name: str | None = None, **settings: Unpack[KeySettings]
) -> Flow[Key]:
    """Gives a key to the `sandpen login` that shows `code`."""
    path = f"{route}/logins/{segment(code)}/approve"
    return _key(Request("POST", path, json={"name": name, **settings}))


def deny_login(route: str, code: str) -> Flow[None]:
    """Turns down the `sandpen login` that shows `code`."""
    yield Request("DELETE", f"{route}/logins/{segment(code)}")


def list_projects(route: str) -> Flow[list[Project]]:
    """The projects that this key reaches."""
    return pages(f"{route}/projects", {}, Project.from_json)


def set_project(route: str, name: str, *, free_hours: float) -> Flow[Project]:
    """Sets how many free sandbox hours a project has left."""
    path = f"{route}/projects/{segment(name)}"
    return Project.from_json((yield Request("PUT", path, json={"free_hours": free_hours})))


def usage(
    route: str,
    *,
    by: str | Sequence[str] = "day",
    since: date | str | None = None,
    until: date | str | None = None,
) -> Flow[UsageReport]:
    """Costs by `day`, `key`, `project`, `sandbox` or `label:NAME`; by default for 30 days."""
    query = {"by": by if isinstance(by, str) else list(by), "since": since, "until": until}
    return UsageReport.from_json((yield Request("GET", f"{route}/usage", query)))
