"""The rule that keeps outside text away from execution, over a plain model of a crew.

Nothing here imports CrewAI, so a model can come from live objects or from source files.
"""

from sandpen.policy.catalogue import classify
from sandpen.policy.findings import Finding, Report, Severity
from sandpen.policy.model import Agent, Crew, Kind, Location, Sandbox, Task, Tool
from sandpen.policy.policy import Policy
from sandpen.policy.rules import review

__all__ = [
    "Agent",
    "Crew",
    "Finding",
    "Kind",
    "Location",
    "Policy",
    "Report",
    "Sandbox",
    "Severity",
    "Task",
    "Tool",
    "classify",
    "review",
]
