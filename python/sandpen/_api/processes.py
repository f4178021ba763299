"""Commands that run in the background."""

from __future__ import annotations

import base64
import math
import time
from collections.abc import Iterator, Mapping

from sandpen._api.commands import CommandLine, Path, describe, text_decoders
from sandpen._protocol import Data, Event, Feed, Flow, Request, content_of, pages
from sandpen.errors import error_for
from sandpen.results import Command, Output

_LONGEST_POLL_SECONDS = 60


def spawn(
    route: str,
    command: CommandLine,
    *,
    pty: bool | tuple[int, int] = False,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    user: str | None = None,
    timeout_seconds: float | None = None,
    stdin_open: bool = True,
) -> Flow[Command]:
    """Starts a command and returns at once. `pty` gives it a terminal: True, or (rows, cols)."""
    body = describe(command, cwd, env, user, pty)
    body.update(timeout_seconds=timeout_seconds, stdin_open=stdin_open)
    return Command.from_json((yield Request("POST", f"{route}/processes", json=body)))


def running(route: str) -> Flow[list[Command]]:
    """The commands that are running now, whether `spawn` or `exec` started them."""
    return (yield from pages(f"{route}/processes", {}, Command.from_json))


def info(route: str) -> Flow[Command]:
    """The process's record as it is now."""
    return Command.from_json((yield Request("GET", route)))


def wait(route: str, timeout_seconds: float | None = None) -> Flow[Command]:
    """Waits for the process to end. `TimedOutError` leaves it running."""
    deadline = time.monotonic() + (math.inf if timeout_seconds is None else timeout_seconds)
    while True:
        seconds = math.ceil(max(0, min(deadline - time.monotonic(), _LONGEST_POLL_SECONDS)))
        command = Command.from_json((yield Request("GET", route, {"wait_seconds": seconds})))
        if not command.running:
            return command
        if time.monotonic() >= deadline:
            message = f"The process is still running after {timeout_seconds} seconds"
            raise error_for("timeout", message, "Wait again, or kill it.")


def write(route: str, data: Data = b"", *, close: bool = False) -> Flow[None]:
    """Writes to the process's stdin, and ends it afterwards if `close` is set."""
    content = content_of(data)
    yield Request("POST", f"{route}/input", {"close": close}, content=content, patience=None)


def kill(route: str, signal: int = 9) -> Flow[None]:
    """Signal 9 ends the process and all that it started; others go to its process group."""
    yield Request("POST", f"{route}/signal", json={"signal": int(signal)})


def resize(route: str, rows: int, cols: int) -> Flow[None]:
    """Changes the size of the process's terminal."""
    yield Request("POST", f"{route}/resize", json={"rows": rows, "cols": cols}, repeatable=True)


def output(route: str, *, offset: int = 0, follow: bool = True) -> Feed[Output]:
    """The output from `offset` until the process ends, or with `follow=False` until now."""
    decoders = text_decoders()
    omitted = 0

    def decode(event: Event) -> Iterator[Output]:
        nonlocal offset, omitted
        kind = event.get("type")
        if kind == "gap":
            omitted += event["bytes"]
        elif kind in decoders:
            data, offset = base64.b64decode(event["data"]), event["offset"]
            yield Output(kind, decoders[kind].decode(data), data, offset, omitted)
            omitted = 0
        elif kind == "exit":
            for stream, decoder in decoders.items():
                if unfinished := decoder.decode(b"", final=True):
                    yield Output(stream, unfinished, b"", offset, 0)

    return Feed(Request("GET", f"{route}/output", {"offset": offset, "follow": follow}), decode)
