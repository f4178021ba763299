"""The decisions of one HTTP exchange, which the sync and async transports share."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Iterator
from typing import Any, Generic, TypeVar

import httpx

from sandpen import _actor
from sandpen._endpoint import Endpoint
from sandpen._protocol import Request, parse_object
from sandpen.errors import SandpenError, error_for

_Connection = TypeVar("_Connection")

_CONNECT_SECONDS = 10
_RETRY_PAUSES = (0.0, 0.1, 0.5)
_IN_FLIGHT_PAUSES = (0.25,) * 240


def build(
    endpoint: Endpoint,
    request: Request,
    body: bytes | Iterator[bytes] | AsyncIterator[bytes] | None,
) -> httpx.Request:
    """`request` as httpx wants it."""
    headers = {**endpoint.headers, **_actor.headers(), **request.headers}
    if request.json is not None:
        headers["Content-Type"] = "application/json"
    timeout = {"connect": _CONNECT_SECONDS, "read": request.patience, "write": request.patience}
    url = endpoint.base + request.target()
    try:
        return httpx.Request(
            request.method, url, headers=headers, content=body, extensions={"timeout": timeout}
        )
    except httpx.InvalidURL as error:
        raise error_for("invalid_request", f"A path or a name cannot be sent: {error}") from None


def answer(body: bytes) -> Any:
    """What a flow is sent for a successful answer."""
    return parse_object(body) if body else None


def broken(cause: httpx.TransportError) -> SandpenError:
    """The error for a connection that failed after it was made."""
    if isinstance(cause, httpx.TimeoutException):
        return error_for("timeout", "The server stopped answering", "Look at the server's log.")
    return error_for(
        "unreachable",
        f"The connection to the server broke: {str(cause) or type(cause).__name__}",
        "The sandbox or the server may have stopped, and the call may have taken effect.",
    )


class Retries:
    """Says how long to pause before sending a request again, or raises the final error."""

    def __init__(self, endpoint: Endpoint, request: Request) -> None:
        self._endpoint = endpoint
        self._request = request
        self._pauses = iter(_RETRY_PAUSES)
        self._in_flight_pauses = iter(_IN_FLIGHT_PAUSES)
        self._answer_lost = False

    def after_failure(self, cause: httpx.TransportError) -> float:
        """A request that never left can always be repeated; others only if that is harmless."""
        pause = next(self._pauses, None)
        if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
            if pause is None or isinstance(cause, httpx.ConnectTimeout):
                raise self._endpoint.unreachable(cause) from None
            return pause
        harmless = self._request.method == "GET" or self._request.repeatable
        if pause is None or not harmless or isinstance(cause, httpx.TimeoutException):
            raise broken(cause) from None
        self._answer_lost = True
        return pause

    def after_refusal(self, error: SandpenError) -> float:
        """The only refusal to wait out is that our own earlier attempt is still in flight."""
        pause = next(self._in_flight_pauses, None)
        if pause is None or not self._answer_lost or error.code != "conflict":
            raise error
        return pause


class Spares(Generic[_Connection]):
    """Idle connections. Each serves one call at a time, so callers never wait for each other."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._by_process: dict[int, list[_Connection]] = {}

    def _mine(self) -> list[_Connection]:
        # A forked child that used its parent's connections would read its parent's answers.
        return self._by_process.setdefault(os.getpid(), [])

    def take(self) -> _Connection | None:
        """An idle connection, now the caller's."""
        try:
            return self._mine().pop()
        except IndexError:
            return None

    def keep(self, connection: _Connection) -> bool:
        """Takes `connection` back, unless there are enough already."""
        if len(self._mine()) >= self._capacity:
            return False
        self._mine().append(connection)
        return True

    def drain(self) -> Iterator[_Connection]:
        """Hands over every idle connection, and keeps none from now on."""
        self._capacity = 0
        return iter(self.take, None)
