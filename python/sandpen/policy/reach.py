"""What each task can really call, and whose text it sees."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sandpen.policy.model import Agent, Crew, Kind, Sandbox, Task, Tool
from sandpen.policy.policy import Policy

_MANAGER = Agent(role="Crew Manager")
_READ_FILE = Tool("read_file (input files)", Kind.READS)


@dataclass(frozen=True)
class Grant:
    """A tool that a task can have called, the agent that holds it, and the way there."""

    tool: Tool
    holder: Agent
    path: str
    delegated: bool = False


def label(thing: Agent | Task | Tool) -> str:
    """A short name on one line."""
    name = " ".join((thing.role if isinstance(thing, Agent) else thing.name).split())
    return f'{type(thing).__name__.lower()} "{name if len(name) <= 60 else name[:57] + "..."}"'


def runner(crew: Crew, task: Task) -> Agent:
    """The agent that is given the task."""
    return (crew.manager if crew.hierarchical else task.agent) or _MANAGER


def coworkers(crew: Crew, task: Task) -> list[Agent]:
    """The agents that the task can be handed on to."""
    agent = runner(crew, task)
    if crew.hierarchical and task.agent and task.agent is not agent:
        return [task.agent]
    if crew.hierarchical or agent.allow_delegation:
        return [each for each in crew.agents if each is not agent]
    return []


def grants(crew: Crew, task: Task) -> Iterator[Grant]:
    """The task's effective tools. An empty list of its own denies nothing."""
    agent = runner(crew, task)
    # A manager is handed the tools of the task's agent, and is not a second holder of them.
    owner = task.agent or agent
    start = f"{label(task)} -> {label(agent)}"
    files = [_READ_FILE] if task.input_files or crew.input_files else []
    for tool in [*(task.tools or owner.tools), *_implicit(owner), *files]:
        yield Grant(tool, owner, f"{start} -> {label(tool)}")
    for other in coworkers(crew, task):
        for tool in [*other.tools, *_implicit(other)]:
            yield Grant(
                tool, other, f"{start} -> delegates to {label(other)} -> {label(tool)}", True
            )


def _implicit(agent: Agent) -> list[Tool]:
    interpreter = Tool("allow_code_execution", Kind.EXECUTES, location=agent.location)
    return [*agent.added_tools, *([interpreter] if agent.allow_code_execution else [])]


def outside_text(crew: Crew, policy: Policy) -> dict[Task, str]:
    """For each task that outside text can reach, one way in which it does."""
    ways = _ways(crew, policy, policy.trusted_sources)
    # Memory that this crew can write outside text into does not hold only the team's own.
    trusted = [each for each in policy.trusted_sources if each != "memory"]
    return _ways(crew, policy, trusted) if ways else ways


def _ways(crew: Crew, policy: Policy, trusted: Sequence[str]) -> dict[Task, str]:
    ways: dict[Task, str] = {}
    filled: dict[Sandbox, str] = {}
    for index, task in enumerate(crew.tasks):
        earlier = crew.tasks[:index] if task.context is None else task.context
        agents = [runner(crew, task), *coworkers(crew, task)]
        sources = [*crew.sources, *(source for agent in agents for source in agent.sources)]
        held = [(each, policy.kind_of(each.tool)) for each in grants(crew, task)]
        sandboxes = [each.tool.sandbox for each, kind in held if kind and each.tool.sandbox]
        found = [
            *(each.path for each, kind in held if Kind.READS in kind),
            *(f"{each} -> {label(task)}" for each in sources if each not in trusted),
            *(f"{ways[each]} -> context of {label(task)}" for each in earlier if each in ways),
            *(
                f"{label(each)} of another crew -> context of {label(task)}"
                for each in earlier
                if each not in crew.tasks
            ),
            *(f"{filled[each]} -> files of {label(task)}" for each in sandboxes if each in filled),
        ]
        if found:
            ways[task] = found[0]
            filled = dict.fromkeys(sandboxes, found[0]) | filled
    return ways
