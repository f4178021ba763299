"""The mark on a sandbox that outside text has reached."""

from __future__ import annotations

from sandpen._protocol import Flow, Request, segment
from sandpen.results import SandboxInfo


def distrust(route: str, reason: str) -> Flow[SandboxInfo]:
    """Turns the network off and withdraws the secrets, until an approver lifts the mark."""
    body = {"reason": reason}
    answer = yield Request("POST", f"{route}/distrust", json=body, repeatable=True)
    return SandboxInfo.from_json(answer)


def trust(route: str, id_or_name: str, *, note: str | None = None) -> Flow[SandboxInfo]:
    """Lifts a sandbox's untrusted mark. It needs an approver's key, or the owner's."""
    answer = yield Request("POST", f"{route}/{segment(id_or_name)}/trust", json={"note": note})
    return SandboxInfo.from_json(answer)
