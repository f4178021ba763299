"""Images."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

from sandpen._api.network import listed
from sandpen._protocol import (
    CHUNK_BYTES,
    EventDecoder,
    Flow,
    Request,
    not_sandpen,
    pages,
    segment,
)
from sandpen._text import printable
from sandpen._tree.source import Source
from sandpen.results import Image

ROUTE = "/v1/images"

Path: TypeAlias = "str | os.PathLike[str]"
Listener: TypeAlias = "Callable[[str], object] | None"


def list_images(route: str) -> Flow[list[Image]]:
    """The images that sandboxes can start from: Sandpen's own, then the newest first."""
    return (yield from pages(route, {}, Image.from_json))


def build(
    route: str,
    name: str,
    *,
    base: str | None = None,
    default_tools: bool = False,
    env: Mapping[str, str] | None = None,
    apt: Sequence[str] | None = None,
    files: Mapping[str, Path] | None = None,
    pip: Sequence[str] | None = None,
    npm: Sequence[str] | None = None,
    commands: Sequence[str] | None = None,
    force: bool = False,
    isolation: str | None = None,
    memory_mib: int | None = None,
    disk_mib: int | None = None,
    timeout_seconds: float | None = None,
    on_step: Listener = None,
    on_log: Listener = None,
) -> Flow[Image]:
    """Builds an image from a recipe, unless nothing has changed; with none, one of Sandpen's own.

    `files` maps places in the image to local files or folders. Steps go to `on_step`, or else to
    stderr, and each line that the build prints goes to `on_log`.
    """
    recipe = {
        "base": base,
        "default_tools": default_tools or None,
        "env": None if env is None else dict(env),
        "apt": listed(apt),
        "files": None if files is None else list(files),
        "pip": listed(pip),
        "npm": listed(npm),
        "commands": listed(commands),
    }
    if all(part is None for part in recipe.values()):
        request = Request("POST", f"{route}/{segment(name)}/build", repeatable=True)
    else:
        sources = [Source(path) for path in (files or {}).values()]
        head = Request("POST", route, json=recipe).body()
        assert isinstance(head, bytes)
        request = Request(
            "POST",
            f"{route}/{segment(name)}/recipe",
            _options(force, isolation, memory_mib, disk_mib, timeout_seconds),
            content=chain([head + b"\n"], *(source.pieces() for source in sources)),
        )
    return (yield from _follow(request, name, on_step, on_log))


def pull(
    route: str,
    reference: str,
    *,
    name: str | None = None,
    username: str | None = None,
    password: str | None = None,
    insecure: bool = False,
    force: bool = False,
    isolation: str | None = None,
    memory_mib: int | None = None,
    disk_mib: int | None = None,
    timeout_seconds: float | None = None,
    on_step: Listener = None,
    on_log: Listener = None,
) -> Flow[Image]:
    """Fetches an image from a registry, unless it was fetched before. `force` follows a tag."""
    name = name or reference
    query = _options(force, isolation, memory_mib, disk_mib, timeout_seconds)
    body = {"reference": reference, "username": username, "password": password}
    request = Request("POST", f"{route}/{segment(name)}/pull", query, body | {"insecure": insecure})
    return (yield from _follow(request, name, on_step, on_log))


def import_archive(
    route: str,
    name: str,
    path: Path,
    *,
    force: bool = False,
    isolation: str | None = None,
    memory_mib: int | None = None,
    disk_mib: int | None = None,
    timeout_seconds: float | None = None,
    on_step: Listener = None,
    on_log: Listener = None,
) -> Flow[Image]:
    """Makes an image from a tar file: an OCI archive, `docker save`'s, or a root file system."""
    query = _options(force, isolation, memory_mib, disk_mib, timeout_seconds)
    with open(path, "rb") as archive:
        content = iter(lambda: archive.read(CHUNK_BYTES), b"")
        request = Request("POST", f"{route}/{segment(name)}/archive", query, content=content)
        return (yield from _follow(request, name, on_step, on_log))


def remove(route: str, id_or_name: str) -> Flow[Image]:
    """Removes an image that no sandbox or snapshot uses."""
    return Image.from_json(
        (yield Request("DELETE", f"{route}/{segment(id_or_name)}", patience=None))
    )


def prune(route: str, *, all: bool = False) -> Flow[list[Image]]:
    """Removes the unused images whose names newer ones took, or with `all` every unused one."""
    answer = yield Request("POST", f"{route}/prune", json={"all": all}, patience=None)
    return [Image.from_json(image) for image in answer["removed"]]


def _options(
    force: bool,
    isolation: str | None,
    memory_mib: int | None,
    disk_mib: int | None,
    timeout_seconds: float | None,
) -> dict[str, Any]:
    return {
        "force": force,
        "isolation": isolation or os.environ.get("SANDPEN_ISOLATION") or None,
        "memory_mib": memory_mib,
        "disk_mib": disk_mib,
        "timeout_seconds": timeout_seconds,
    }


def _follow(request: Request, name: str, on_step: Listener, on_log: Listener) -> Flow[Image]:
    decoder = EventDecoder()
    made: list[Image] = []

    def show(step: str) -> None:
        print(printable(f"sandpen: image {name}: {step}"), file=sys.stderr, flush=True)

    def sink(chunk: bytes) -> Iterator[object]:
        for event in decoder.feed(chunk):
            if event.get("type") == "done":
                made.append(Image.from_json(event.get("image", {"name": name, "built": True})))
            elif event.get("type") == "step":
                yield (on_step or show)(event["text"])
            elif event.get("type") == "log" and on_log:
                yield on_log(event["text"])

    # The server is silent while it digests an upload, or removes the image that this one replaces.
    yield replace(request, sink=sink, patience=request.patience if request.repeatable else None)
    if not made:
        raise not_sandpen("a build that has no end")
    return made[0]
