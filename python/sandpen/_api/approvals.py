"""The inbox of requests that wait for a person."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from sandpen._api.sandboxes import once
from sandpen._protocol import Flow, Request, pages, segment
from sandpen.errors import error_for
from sandpen.results import _Result

if TYPE_CHECKING:
    from sandpen.sandbox import AsyncSandbox, Sandbox

ROUTE = "/v1/approvals"
State: TypeAlias = Literal["pending", "approved", "denied", "withdrawn", "expired"]

_LONGEST_POLL_SECONDS = 60


@dataclass(frozen=True)
class Approval(_Result):
    """A request, which is true only once approved. A list leaves out `change` and `digest`."""

    id: str
    kind: str
    state: State
    summary: str
    change: Mapping[str, Any] | None
    digest: str | None
    note: str | None
    project: str
    key_id: str
    prompted_by: str | None
    agent_id: str | None
    sandbox_id: str | None
    untrusted: bool
    created_at: datetime
    expires_at: datetime
    decided_at: datetime | None
    decided_by: str | None

    @property
    def approved(self) -> bool:
        """Whether a person has said yes."""
        return self.state == "approved"

    def __bool__(self) -> bool:
        return self.approved


def _path(route: str, request: Approval | str) -> str:
    return f"{route}/{segment(request if isinstance(request, str) else request.id)}"


def _post(path: str, body: Mapping[str, Any]) -> Flow[Approval]:
    answer = yield Request("POST", path, json=body, headers=once(), repeatable=True)
    return Approval.from_json(answer)


def request(
    route: str,
    summary: str,
    *,
    sandbox: Sandbox | AsyncSandbox | str | None = None,
    details: Mapping[str, Any] | None = None,
    timeout_seconds: float | None = None,
) -> Flow[Approval]:
    """Asks a person, and returns at once. It expires after `timeout_seconds`, or else a day."""
    body = {
        "summary": summary,
        "sandbox": sandbox if sandbox is None or isinstance(sandbox, str) else sandbox.id,
        "details": None if details is None else dict(details),
        "timeout_seconds": timeout_seconds,
    }
    return _post(route, body)


def get(route: str, request: Approval | str) -> Flow[Approval]:
    """A request as it is now, with its exact change and its digest."""
    return Approval.from_json((yield Request("GET", _path(route, request))))


def list_approvals(
    route: str, *, state: State | None = None, limit: int | None = None
) -> Flow[list[Approval]]:
    """The requests, newest first."""
    return pages(route, {"state": state}, Approval.from_json, limit)


def wait(
    route: str, request: Approval | str, timeout_seconds: float | None = None
) -> Flow[Approval]:
    """Waits until it is decided, withdrawn or expired. `TimedOutError` leaves it pending."""
    deadline = time.monotonic() + (math.inf if timeout_seconds is None else timeout_seconds)
    while True:
        seconds = max(0, min(deadline - time.monotonic(), _LONGEST_POLL_SECONDS))
        answer = yield Request("GET", _path(route, request), {"wait_seconds": f"{seconds:.3f}"})
        found = Approval.from_json(answer)
        if found.state != "pending":
            return found
        if time.monotonic() >= deadline:
            message = f"The request {found.id} is still pending after {timeout_seconds} seconds"
            raise error_for("timeout", message, "Wait again, or withdraw it.")


def approve(
    route: str, request: Approval | str, *, digest: str | None = None, note: str | None = None
) -> Flow[Approval]:
    """Approves what `get` has shown: pass its result, or an id with the `digest` that came with it.

    The key must have had no part in the request.
    """
    if digest is None and not isinstance(request, str):
        digest = request.digest
    if digest is None:
        raise error_for(
            "invalid_request",
            "A request can be approved only once its change has been read",
            "Pass what approvals.get() returns, after looking at its change.",
        )
    return _post(f"{_path(route, request)}/approve", {"digest": digest, "note": note})


def deny(route: str, request: Approval | str, *, note: str | None = None) -> Flow[Approval]:
    """Turns a request down. Whoever asked can read the note."""
    return _post(f"{_path(route, request)}/deny", {"note": note})


def withdraw(route: str, request: Approval | str, *, note: str | None = None) -> Flow[Approval]:
    """Takes a pending request back."""
    return _post(f"{_path(route, request)}/withdraw", {"note": note})
