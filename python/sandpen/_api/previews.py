"""Private HTTPS addresses for ports in a sandbox."""

from __future__ import annotations

from sandpen._protocol import Flow, Request, pages, segment
from sandpen.results import Preview


def create(
    route: str, port: int, *, timeout_seconds: float = 3600, keep_host: bool = False
) -> Flow[Preview]:
    """A link to `port` that works for `timeout_seconds`. Nothing need be listening yet.

    The server sees requests to `localhost:port`, or with `keep_host` to the preview's own name.
    """
    body = {"port": port, "timeout_seconds": timeout_seconds, "keep_host": keep_host}
    return Preview.from_json((yield Request("POST", route, json=body)))


def list_previews(route: str) -> Flow[list[Preview]]:
    """The previews that have not expired, newest first, without their tokens."""
    return (yield from pages(route, {}, Preview.from_json))


def _route_of(route: str, preview: Preview | str) -> str:
    return f"{route}/{segment(preview.id if isinstance(preview, Preview) else preview)}"


def rotate(route: str, preview: Preview | str, *, timeout_seconds: float = 3600) -> Flow[Preview]:
    """Gives the same address a new token, and cuts the connections of the old one."""
    path, body = f"{_route_of(route, preview)}/rotate", {"timeout_seconds": timeout_seconds}
    return Preview.from_json((yield Request("POST", path, json=body, repeatable=True)))


def delete(route: str, preview: Preview | str) -> Flow[None]:
    """Revokes a preview, given as itself or by its id, and cuts its connections."""
    yield Request("DELETE", _route_of(route, preview))


def authority(route: str) -> Flow[str | None]:
    """The certificate (PEM) that signs previews under localhost; None with an operator's own."""
    certificate: str | None = (yield Request("GET", f"{route}/previews/authority"))["certificate"]
    return certificate
