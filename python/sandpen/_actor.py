"""The agent and the task behind a request, for the audit trail."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote

_MAX_BYTES = 256
_given: ContextVar[tuple[str, str]] = ContextVar("sandpen_actor", default=("", ""))
_crew: ContextVar[tuple[str, str]] = ContextVar("sandpen_crew_actor", default=("", ""))


def _header(name: str) -> str:
    words = " ".join(name.replace("\0", " ").split()).encode(errors="replace")
    return quote(words[:_MAX_BYTES].decode(errors="ignore"))


def headers() -> dict[str, str]:
    """What the next request should carry."""
    names = zip(("Sandpen-Agent", "Sandpen-Task"), _given.get(), _crew.get(), strict=True)
    return {header: _header(given or crew) for header, given, crew in names if given or crew}


@contextmanager
def acting_as(agent: str = "", task: str = "") -> Iterator[None]:
    """Names the agent and the task in the audit records of the calls made inside the block."""
    token = _given.set((agent, task))
    try:
        yield
    finally:
        _given.reset(token)


def _enter_tool(call: Any) -> None:
    task = getattr(call.task, "name", None) or getattr(call.task, "description", None)
    _crew.set((str(getattr(call.agent, "role", None) or ""), str(task or "")))


def _leave_tool(_call: Any) -> None:
    _crew.set(("", ""))


def follow_crews() -> None:
    """From now on, names the agent and the task of each tool call, if CrewAI is in use."""
    if "crewai" not in sys.modules:
        return
    from crewai import hooks

    if _enter_tool not in hooks.get_before_tool_call_hooks():
        hooks.register_before_tool_call_hook(_enter_tool)
        hooks.register_after_tool_call_hook(_leave_tool)
