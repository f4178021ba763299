"""Volumes."""

from __future__ import annotations

import os

from sandpen._api.sandboxes import once
from sandpen._protocol import Flow, Request, pages, segment
from sandpen.results import Volume

ROUTE = "/v1/volumes"


def create(
    route: str, name: str, *, size_mib: int | None = None, isolation: str | None = None
) -> Flow[Volume]:
    """Makes an empty volume, for sandboxes of one kind of isolation."""
    isolation = isolation or os.environ.get("SANDPEN_ISOLATION") or None
    body = {"name": name, "size_mib": size_mib, "isolation": isolation}
    answer = yield Request("POST", route, json=body, headers=once(), repeatable=True)
    return Volume.from_json(answer)


def get(route: str, id_or_name: str) -> Flow[Volume]:
    """A volume's size and users, as they are now."""
    return Volume.from_json((yield Request("GET", f"{route}/{segment(id_or_name)}")))


def list_volumes(route: str) -> Flow[list[Volume]]:
    """The volumes, newest first."""
    return (yield from pages(route, {}, Volume.from_json))


def remove(route: str, id_or_name: str) -> Flow[Volume]:
    """Removes a volume that no sandbox or snapshot uses, with all its files."""
    return Volume.from_json((yield Request("DELETE", f"{route}/{segment(id_or_name)}")))
