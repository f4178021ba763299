"""Sandpen for CrewAI. It needs the `crewai` extra."""

from importlib.util import find_spec

if find_spec("crewai") is None:
    raise ModuleNotFoundError(
        "sandpen.crewai needs CrewAI. Install Sandpen with its extra: pip install '.[crewai]'",
        name="crewai",
    )

from sandpen.crewai.fetch import fetch_tool
from sandpen.crewai.guarding import check, guard
from sandpen.crewai.tools import (
    SandboxExecTool,
    SandboxListFilesTool,
    SandboxReadFileTool,
    SandboxRunPythonTool,
    SandboxTool,
    SandboxWriteFileTool,
    crew_tools,
    default_sandbox,
)
from sandpen.crewai.typed import typed_tool
from sandpen.policy import Policy

__all__ = [
    "Policy",
    "SandboxExecTool",
    "SandboxListFilesTool",
    "SandboxReadFileTool",
    "SandboxRunPythonTool",
    "SandboxTool",
    "SandboxWriteFileTool",
    "check",
    "crew_tools",
    "default_sandbox",
    "fetch_tool",
    "guard",
    "typed_tool",
]
