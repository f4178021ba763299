"""Drives flows and feeds with blocking I/O. `_async_transport` mirrors this file."""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any, Generic, TypeVar

import httpx

from sandpen import _exchange
from sandpen._endpoint import Endpoint
from sandpen._protocol import Alongside, Event, EventDecoder, Feed, Flow, Request, parse_error

T = TypeVar("T")


class Transport:
    """Talks to one server, from any number of threads."""

    def __init__(self, endpoint: Endpoint, idle_connections: int) -> None:
        self.endpoint = endpoint
        self._spares = _exchange.Spares[httpx.HTTPTransport](idle_connections)
        weakref.finalize(self, _close_all, self._spares)

    def close(self) -> None:
        """Closes the idle connections. Later calls still work, each on a new connection."""
        _close_all(self._spares)

    def run(self, flow: Flow[T]) -> T:
        """Runs `flow` to its end."""
        with closing(flow):
            try:
                request = next(flow)
                while True:
                    try:
                        answer = self._perform(request)
                    except Exception as error:
                        request = flow.throw(error)
                    else:
                        request = flow.send(answer)
            except StopIteration as end:
                result: T = end.value
                return result

    def events(self, request: Request) -> Generator[Event, None, None]:
        """An empty event once the server has accepted `request`, then those of its answer."""
        decoder = EventDecoder()
        with self._open(request) as response:
            yield {}
            for chunk in response.iter_raw():
                yield from decoder.feed(chunk)

    def _perform(self, request: Request) -> Any:
        with self._open(request) as response:
            if request.sink is None:
                return _exchange.answer(response.read())
            for chunk in response.iter_raw():
                for effect in request.sink(chunk) or ():
                    if isinstance(effect, Alongside):
                        threading.Thread(target=self.run, args=[effect.flow], daemon=True).start()
            return None

    @contextmanager
    def _open(self, request: Request) -> Iterator[httpx.Response]:
        connection = self._spares.take() or httpx.HTTPTransport(**self.endpoint.connection_options)
        try:
            with closing(self._send(connection, request)) as response:
                yield response
        except httpx.TransportError as cause:
            raise _exchange.broken(cause) from None
        finally:
            if not self._spares.keep(connection):
                connection.close()

    def _send(self, connection: httpx.HTTPTransport, request: Request) -> httpx.Response:
        outgoing = _exchange.build(self.endpoint, request, request.body())
        retries = _exchange.Retries(self.endpoint, request)
        while True:
            try:
                response = connection.handle_request(outgoing)
            except httpx.TransportError as cause:
                time.sleep(retries.after_failure(cause))
                if isinstance(cause, httpx.ConnectError):
                    self.endpoint.revive()
                continue
            if response.is_success:
                return response
            time.sleep(retries.after_refusal(parse_error(response.status_code, response.read())))


def _close_all(spares: _exchange.Spares[httpx.HTTPTransport]) -> None:
    for connection in spares.drain():
        connection.close()


class Stream(Generic[T]):
    """Items as they arrive. Use it in `with`, or call `close()`, to leave before its end."""

    def __init__(self, transport: Transport, feed: Feed[T]) -> None:
        events = self._events = transport.events(feed.request)
        for event in events:
            if event.get("type") == feed.ready:
                break
        self._items = (item for event in events for item in feed.decode(event))

    def close(self) -> None:
        """Drops the connection."""
        self._events.close()

    def __iter__(self) -> Stream[T]:
        return self

    def __next__(self) -> T:
        return next(self._items)

    def __enter__(self) -> Stream[T]:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
