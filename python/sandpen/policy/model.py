"""A crew as the rules see it: what was written down, before anything is worked out from it.

Objects compare by identity, since two agents can have the same role.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass


class Kind(enum.Flag):
    """What a tool does that the rules care about."""

    NEUTRAL = 0
    READS = enum.auto()
    """It brings outside text into the model's context."""
    EXECUTES = enum.auto()
    """It runs code that the model wrote."""


@dataclass(frozen=True)
class Location:
    """A line of a source file."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, eq=False)
class Sandbox:
    """A Sandpen sandbox. The defaults are those of `Sandbox.create()`."""

    name: str = "the sandbox"
    env: Sequence[str] = ()
    """The names of the variables passed in, and of the host's variables that they came from."""
    internet: bool = True
    allow: Sequence[str] | None = None
    writable_volumes: Sequence[str] = ()
    reconnected: bool = False
    location: Location | None = None


@dataclass(frozen=True, eq=False)
class Tool:
    """A tool. Only Sandpen's own have a `sandbox`, and only those can be contained."""

    name: str
    kind: Kind | None = None
    """None when unknown, which counts as READS."""
    class_name: str | None = None
    sandbox: Sandbox | None = None
    cacheable: bool = True
    unsafe_mode: bool = False
    location: Location | None = None


@dataclass(frozen=True, eq=False)
class Agent:
    """An agent. `added_tools` are those of `mcps=` and `apps=`, which no task can override."""

    role: str
    tools: Sequence[Tool] = ()
    added_tools: Sequence[Tool] = ()
    sources: Sequence[str] = ()
    """What enters its prompt with no tool: "knowledge", "memory" or "skills"."""
    allow_delegation: bool = False
    allow_code_execution: bool = False
    code_execution_mode: str | None = None
    """None unless it was set."""
    max_iter: int | None = 25
    cache: bool = False
    """Whether it was asked to cache."""
    location: Location | None = None


@dataclass(frozen=True, eq=False)
class Task:
    """A task. With no `tools` it has its agent's; with `context` None it sees all before it."""

    name: str
    agent: Agent | None = None
    tools: Sequence[Tool] = ()
    context: Sequence[Task] | None = None
    input_files: bool = False
    location: Location | None = None


@dataclass(frozen=True, eq=False)
class Crew:
    """A crew. Its `sources` and `input_files` reach every agent."""

    agents: Sequence[Agent] = ()
    tasks: Sequence[Task] = ()
    hierarchical: bool = False
    manager: Agent | None = None
    sources: Sequence[str] = ()
    input_files: bool = False
    cache: bool = False
    location: Location | None = None
    guarded: bool = False
    """Whether it was passed to `guard`. That changes advice, and no finding."""
