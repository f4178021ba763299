"""Sandpen for CrewAI. It needs the `crewai` extra."""

from importlib.util import find_spec

if find_spec("crewai") is None:
    raise ModuleNotFoundError(
        "sandpen.crewai needs CrewAI. Install Sandpen with its extra: pip install '.[crewai]'",
        name="crewai",
    )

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

__all__ = [
    "SandboxExecTool",
    "SandboxListFilesTool",
    "SandboxReadFileTool",
    "SandboxRunPythonTool",
    "SandboxTool",
    "SandboxWriteFileTool",
    "crew_tools",
    "default_sandbox",
]
