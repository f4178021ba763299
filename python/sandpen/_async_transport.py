"""Drives flows and feeds on an asyncio loop. This file mirrors `_transport`."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from typing import Any, Generic, TypeVar

import httpx

from sandpen import _exchange
from sandpen._endpoint import Endpoint
from sandpen._protocol import Alongside, Event, EventDecoder, Feed, Flow, Request, parse_error

T = TypeVar("T")


class AsyncTransport:
    """Talks to one server, from any number of tasks."""

    def __init__(self, endpoint: Endpoint, idle_connections: int) -> None:
        self.endpoint = endpoint
        self._spares = _exchange.Spares[httpx.AsyncHTTPTransport](idle_connections)

    async def close(self) -> None:
        """Closes the idle connections. Later calls still work, each on a new connection."""
        for connection in self._spares.drain():
            await connection.aclose()

    async def run(self, flow: Flow[T]) -> T:
        """Runs `flow` to its end."""
        with closing(flow):
            try:
                request = next(flow)
                while True:
                    try:
                        answer = await self._perform(request)
                    except Exception as error:
                        request = flow.throw(error)
                    else:
                        request = flow.send(answer)
            except StopIteration as end:
                result: T = end.value
                return result

    async def events(self, request: Request) -> AsyncGenerator[Event, None]:
        """An empty event once the server has accepted `request`, then those of its answer."""
        decoder = EventDecoder()
        async with self._open(request) as response:
            yield {}
            async for chunk in response.aiter_raw():
                for event in decoder.feed(chunk):
                    yield event

    async def _perform(self, request: Request) -> Any:
        async with self._open(request) as response, AsyncExitStack() as cleanup:
            sink = request.sink
            if sink is None:
                return _exchange.answer(await response.aread())
            async for chunk in response.aiter_raw():
                effects = await _write_off_loop(sink, chunk) if request.sink_blocks else sink(chunk)
                for effect in effects or ():
                    if isinstance(effect, Alongside):
                        cleanup.callback(asyncio.create_task(self.run(effect.flow)).cancel)
                    elif inspect.isawaitable(effect):
                        await effect
            return None

    @asynccontextmanager
    async def _open(self, request: Request) -> AsyncIterator[httpx.Response]:
        options = self.endpoint.connection_options
        connection = self._spares.take() or httpx.AsyncHTTPTransport(**options)
        try:
            async with aclosing(await self._send(connection, request)) as response:
                yield response
        except httpx.TransportError as cause:
            raise _exchange.broken(cause) from None
        finally:
            if not self._spares.keep(connection):
                await connection.aclose()

    async def _send(self, connection: httpx.AsyncHTTPTransport, request: Request) -> httpx.Response:
        body = request.body()
        content = _read_off_loop(body) if isinstance(body, Iterator) else body
        outgoing = _exchange.build(self.endpoint, request, content)
        retries = _exchange.Retries(self.endpoint, request)
        while True:
            try:
                response = await connection.handle_async_request(outgoing)
            except httpx.TransportError as cause:
                await asyncio.sleep(retries.after_failure(cause))
                if isinstance(cause, httpx.ConnectError):
                    await asyncio.to_thread(self.endpoint.revive)
                continue
            if response.is_success:
                return response
            error = parse_error(response.status_code, await response.aread())
            await asyncio.sleep(retries.after_refusal(error))


async def _read_off_loop(pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
    while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
        yield piece


async def _write_off_loop(sink: Callable[[bytes], T], chunk: bytes) -> T:
    writing = asyncio.get_running_loop().run_in_executor(None, sink, chunk)
    try:
        return await asyncio.shield(writing)
    except asyncio.CancelledError:
        # The flow is about to close the descriptors that the thread is using.
        await asyncio.wait([writing])
        raise


class AsyncStream(Generic[T]):
    """Items as they arrive. It opens on `async with`, or else when the first item is asked for."""

    def __init__(self, transport: AsyncTransport, feed: Feed[T]) -> None:
        self._feed = feed
        self._events = transport.events(feed.request)
        self._items: Iterator[T] = iter(())

    async def close(self) -> None:
        """Drops the connection."""
        await self._events.aclose()

    def __aiter__(self) -> AsyncStream[T]:
        return self

    async def __anext__(self) -> T:
        while True:
            for item in self._items:
                return item
            self._items = iter(self._feed.decode(await anext(self._events)))

    async def __aenter__(self) -> AsyncStream[T]:
        async for event in self._events:
            if event.get("type") == self._feed.ready:
                break
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
