"""Pausing, waking, forking, and snapshots. Their time grows with the memory, so none times out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sandpen._api.sandboxes import Found, once
from sandpen._protocol import Flow, Request, not_sandpen, pages, segment
from sandpen.results import SandboxInfo, Snapshot

SNAPSHOTS_ROUTE = "/v1/snapshots"


def _post(path: str, body: Mapping[str, Any]) -> Request:
    return Request("POST", path, json=body, headers=once(), patience=None, repeatable=True)


def pause(route: str, retention_days: int = 7, *, durable: bool = True) -> Flow[SandboxInfo]:
    """Saves the whole machine to disk and frees its RAM. The next command wakes it.

    It is stopped for good if nothing wakes it within `retention_days` (1 to 365). With
    `durable=False` it is only frozen in RAM.
    """
    body = {"retention_days": retention_days, "durable": durable}
    return SandboxInfo.from_json((yield _post(f"{route}/pause", body)))


def wake(route: str) -> Flow[SandboxInfo]:
    """Lets a paused sandbox run on, with a fresh lease. Waking a running one does no harm."""
    return SandboxInfo.from_json((yield _post(f"{route}/wake", {})))


def fork(
    route: str,
    count: int = 1,
    *,
    memory: bool = True,
    timeout_seconds: float | None = None,
    labels: Mapping[str, str] | None = None,
) -> Flow[list[Found]]:
    """Starts `count` copies, each with its own files, memory and processes. This one runs on.

    With `memory=False` only the files are copied. The lease's length and the labels are this
    sandbox's unless given.
    """
    body = {
        "count": count,
        "memory": memory,
        "timeout_seconds": timeout_seconds,
        "labels": None if labels is None else dict(labels),
    }
    copies = (yield _post(f"{route}/fork", body)).get("items")
    if not isinstance(copies, list):
        raise not_sandpen("a fork with no copies")
    return [Found(SandboxInfo.from_json(each), renew=timeout_seconds is None) for each in copies]


def take_snapshot(route: str, name: str, *, memory: bool = True) -> Flow[Snapshot]:
    """Saves the machine, or with `memory=False` its files, for `Sandbox.create(snapshot=name)`."""
    return Snapshot.from_json((yield _post(f"{route}/snapshots", {"name": name, "memory": memory})))


def list_snapshots(route: str, *, limit: int | None = None) -> Flow[list[Snapshot]]:
    """The snapshots, newest first."""
    return (yield from pages(route, {}, Snapshot.from_json, limit))


def get_snapshot(route: str, id_or_name: str) -> Flow[Snapshot]:
    """Finds a snapshot."""
    return Snapshot.from_json((yield Request("GET", f"{route}/{segment(id_or_name)}")))


def delete_snapshot(route: str, id_or_name: str) -> Flow[None]:
    """Deletes a snapshot. Sandboxes that were made from it run on."""
    yield Request("DELETE", f"{route}/{segment(id_or_name)}", patience=None)
