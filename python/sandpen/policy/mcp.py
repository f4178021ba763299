"""Sandpen's own MCP server among an agent's `mcps=`. Other servers bring text; this one runs code.

The guard cannot reach such a sandbox to narrow its network, so what its code prints counts as
outside text unless it has no internet.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from sandpen.policy.model import Kind, Location, Tool

_NAME = "Sandpen's MCP server"
_COMMAND = re.compile(r"(^|[\s/])sandpen\S*\s+mcp(\s|$)")
_OFFLINE_URL = re.compile(r"[?&]internet=false(&|$)")
# Each of these can run code, or change what will be run.
_TOOLS = {"sandbox_exec", "sandbox_python", "sandbox_write_file"}


def server_tool(url: str, words: Sequence[str], location: Location | None = None) -> Tool:
    """What one entry of `mcps=` stands for, given its URL or else its command line."""
    if "/sandpen/mcp" not in url and not _COMMAND.search(" ".join(words)):
        return Tool("mcps", Kind.READS, location=location)
    offline = "--no-internet" in words or _OFFLINE_URL.search(url)
    kind = Kind.EXECUTES if offline else Kind.EXECUTES | Kind.READS
    return Tool(_NAME, kind, "mcps", location=location)


def is_own(tool: Tool) -> bool:
    """Whether `server_tool` recognised it."""
    return tool.name == _NAME


def executes(name: str) -> bool:
    """Whether a server's tool of this name is taken to execute, however the server is reached."""
    return name in _TOOLS
