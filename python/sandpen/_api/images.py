"""Images."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator

from sandpen._protocol import EventDecoder, Flow, Request, not_sandpen, pages, segment
from sandpen._text import printable
from sandpen.results import Image

ROUTE = "/v1/images"


def list_images(route: str) -> Flow[list[Image]]:
    """The images that sandboxes can start from."""
    return (yield from pages(route, {}, Image.from_json))


def build(route: str, name: str, *, on_step: Callable[[str], object] | None = None) -> Flow[None]:
    """Builds an image unless it is built. Its steps go to `on_step`, or else to stderr."""
    decoder = EventDecoder()
    done = False

    def show(step: str) -> None:
        print(printable(f"sandpen: image {name}: {step}"), file=sys.stderr, flush=True)

    def sink(chunk: bytes) -> Iterator[object]:
        nonlocal done
        for event in decoder.feed(chunk):
            done = done or event.get("type") == "done"
            if event.get("type") == "step":
                yield (on_step or show)(event["text"])

    yield Request("POST", f"{route}/{segment(name)}/build", sink=sink, repeatable=True)
    if not done:
        raise not_sandpen("a build that has no end")
