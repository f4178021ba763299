"""What notebook cells and their contexts give back."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sandpen.results import _Result

_BINARY = ("png", "jpeg", "gif", "pdf")


@dataclass(frozen=True)
class Context(_Result):
    """One interpreter of a sandbox. `state` is `stopped`, `idle` or `busy`."""

    id: str
    language: str
    cwd: str
    state: str
    execution_count: int


@dataclass(frozen=True)
class CellError(_Result):
    """What ended a cell. The traceback is plain text, as Python prints it."""

    name: str
    value: str
    traceback: str


@dataclass(frozen=True)
class Display(_Result):
    """One thing that a cell showed, in each format that it has; the others are None.

    `is_main` marks the value of the last expression. `omitted` names the formats that did not fit.
    The sandbox wrote all of it, so do not put `html`, `svg` or `javascript` into a page as it is.
    """

    is_main: bool
    text: str | None
    png: bytes | None = field(repr=False)
    jpeg: bytes | None = field(repr=False)
    gif: bytes | None = field(repr=False)
    svg: str | None = field(repr=False)
    html: str | None = field(repr=False)
    markdown: str | None = field(repr=False)
    latex: str | None = field(repr=False)
    json: Any = field(repr=False)
    javascript: str | None = field(repr=False)
    pdf: bytes | None = field(repr=False)
    truncated: bool
    omitted: list[str]

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Display:
        decoded: dict[str, Any] = {
            name: base64.b64decode(data[name]) for name in _BINARY if name in data
        }
        if "json" in data:
            decoded.update(json=None, truncated=True, omitted=[*data["omitted"], "json"])
            with suppress(ValueError, RecursionError):
                decoded["json"] = json.loads(data["json"])
                del decoded["truncated"], decoded["omitted"]
        return super().from_json({**data, **decoded})


@dataclass(frozen=True)
class CellResult(_Result):
    """How a cell ended. `text` is the value of its last expression, as text.

    `state_lost` says that the variables of earlier cells are gone. `truncated` says that
    something, anywhere in the result, was cut or left out.
    """

    id: str
    context: str
    execution_count: int
    outcome: str
    text: str | None
    stdout: str
    stderr: str
    error: CellError | None
    results: list[Display]
    timed_out: bool
    interrupted: bool
    state_lost: bool
    truncated: bool
    stdout_omitted_bytes: int
    stderr_omitted_bytes: int
    omitted_results: int
    limit: str | None
    limit_message: str | None
    blocked_hosts: list[str]
    blocked_message: str | None
    duration_ms: int

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> CellResult:
        error = data.get("error") and CellError.from_json(data["error"])
        results = [Display.from_json(each) for each in data.get("results", ())]
        return super().from_json({**data, "error": error, "results": results})
