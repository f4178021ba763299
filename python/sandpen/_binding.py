"""Turns the operations of `_api` into methods, keeping their signatures and docstrings.

An operation's first argument is the API path of the thing it acts on; a handle supplies it.
"""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from sandpen._async_transport import AsyncStream, AsyncTransport
from sandpen._protocol import Feed, Flow
from sandpen._transport import Stream, Transport

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")


class Handle:
    """Something on a server, used with blocking calls."""

    def __init__(self, transport: Transport, route: str) -> None:
        self._transport = transport
        self._route = route


class AsyncHandle:
    """Something on a server, used with `await`."""

    def __init__(self, transport: AsyncTransport, route: str) -> None:
        self._transport = transport
        self._route = route


def blocking(
    operation: Callable[Concatenate[str, P], Flow[T]],
) -> Callable[Concatenate[Handle, P], T]:
    """A method that returns the operation's result."""
    return blocking_into(operation, lambda _, result: result)


def blocking_into(
    operation: Callable[Concatenate[str, P], Flow[T]], wrap: Callable[[Handle, T], U]
) -> Callable[Concatenate[Handle, P], U]:
    """A method that returns the operation's result, made into a new handle by `wrap`."""

    @wraps(operation, assigned=("__name__", "__doc__"))
    def method(self: Handle, /, *args: P.args, **kwargs: P.kwargs) -> U:
        return wrap(self, self._transport.run(operation(self._route, *args, **kwargs)))

    return method


def streaming(
    operation: Callable[Concatenate[str, P], Feed[T]],
) -> Callable[Concatenate[Handle, P], Stream[T]]:
    """A method that opens the operation's feed."""

    @wraps(operation, assigned=("__name__", "__doc__"))
    def method(self: Handle, /, *args: P.args, **kwargs: P.kwargs) -> Stream[T]:
        return Stream(self._transport, operation(self._route, *args, **kwargs))

    return method


def awaitable(
    operation: Callable[Concatenate[str, P], Flow[T]],
) -> Callable[Concatenate[AsyncHandle, P], Coroutine[Any, Any, T]]:
    """The async form of `blocking`."""
    return awaitable_into(operation, lambda _, result: result)


def awaitable_into(
    operation: Callable[Concatenate[str, P], Flow[T]], wrap: Callable[[AsyncHandle, T], U]
) -> Callable[Concatenate[AsyncHandle, P], Coroutine[Any, Any, U]]:
    """The async form of `blocking_into`."""

    @wraps(operation, assigned=("__name__", "__doc__"))
    async def method(self: AsyncHandle, /, *args: P.args, **kwargs: P.kwargs) -> U:
        return wrap(self, await self._transport.run(operation(self._route, *args, **kwargs)))

    return method


def async_streaming(
    operation: Callable[Concatenate[str, P], Feed[T]],
) -> Callable[Concatenate[AsyncHandle, P], AsyncStream[T]]:
    """The async form of `streaming`."""

    @wraps(operation, assigned=("__name__", "__doc__"))
    def method(self: AsyncHandle, /, *args: P.args, **kwargs: P.kwargs) -> AsyncStream[T]:
        return AsyncStream(self._transport, operation(self._route, *args, **kwargs))

    return method
