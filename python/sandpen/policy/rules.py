"""The rules: a pure function from a crew and a policy to findings."""

from __future__ import annotations

import re
from collections.abc import Iterator

from sandpen.policy.findings import Finding, Report
from sandpen.policy.mcp import is_own
from sandpen.policy.model import Agent, Crew, Kind, Sandbox, Task
from sandpen.policy.policy import Policy
from sandpen.policy.reach import Grant, grants, label, outside_text

_MODEL_KEY = re.compile(
    r"(OPENAI|ANTHROPIC|CLAUDE|GEMINI|GOOGLE|AZURE|AZURE_OPENAI|AZURE_AI|MISTRAL|COHERE|CO|GROQ"
    r"|DEEPSEEK|XAI|OPENROUTER|TOGETHER|TOGETHERAI|FIREWORKS|PERPLEXITY|PERPLEXITYAI|CEREBRAS"
    r"|SAMBANOVA|NVIDIA|NVIDIA_NIM|WATSONX|LITELLM|LLM|MODEL)_(API_?KEY|KEY|AUTH_TOKEN)"
    r"|AWS_BEARER_TOKEN_BEDROCK",
    re.IGNORECASE,
)
_USE_SANDPEN = "Remove it, and give one agent sandpen.crewai.crew_tools(sbx)."


def review(crew: Crew, policy: Policy | None = None) -> Report:
    """Every finding about the crew, each once."""
    view = _View(crew, policy or Policy())
    rules = (_mixed, _hand_offs, _host_execution, _executors, _rounds, _caching, _sandboxes)
    return Report(tuple(dict.fromkeys(each for rule in rules for each in rule(view))))


class _View:
    """What several rules need, worked out once."""

    def __init__(self, crew: Crew, policy: Policy) -> None:
        self.crew = crew
        self.policy = policy
        self.grants = {task: list(grants(crew, task)) for task in crew.tasks}
        self.executing = [each for task in crew.tasks for each in self.of(task, Kind.EXECUTES)]
        self.executors = list(dict.fromkeys(each.holder for each in self.executing))

    def of(self, task: Task, kind: Kind) -> list[Grant]:
        return [each for each in self.grants[task] if kind in self.policy.kind_of(each.tool)]


def _mixed(view: _View) -> Iterator[Finding]:
    for task in view.crew.tasks:
        reading, executing = view.of(task, Kind.READS), view.of(task, Kind.EXECUTES)
        if not reading or not executing:
            continue
        fix = "Split the roles between two agents, or override the task's tools with tools=[...]."
        if reading[0].delegated or executing[0].delegated:
            fix += (
                " Name the task's agent, so that the manager can delegate to no other."
                if view.crew.hierarchical
                else " Set allow_delegation=False, and pass results on as context."
            )
        if any(is_own(each.tool) for each in reading):
            fix += (
                " The guard cannot narrow the network of a sandbox behind MCP:"
                " give it --no-internet (in a URL, internet=false), or use sandbox_tools."
            )
        elif any(each.tool in each.holder.added_tools for each in reading):
            fix += (
                " No task can override mcps=, apps= or multimodal=:"
                " move them to an agent that runs no code."
            )
        if unknown := [each.tool.name for each in reading if not view.policy.knows(each.tool)]:
            fix += (
                " An unknown tool counts as outside text. If it brings in none, declare it:"
                f" Policy(neutral={list(dict.fromkeys(unknown))!r})."
            )
        yield Finding(
            "mixed-task",
            "violation",
            f"{label(task)} can both read outside text and execute code",
            fix,
            (*(f"reads: {each.path}" for each in reading), f"executes: {executing[0].path}"),
            task.location,
        )


def _hand_offs(view: _View) -> Iterator[Finding]:
    for task, way in outside_text(view.crew, view.policy).items():
        executing = view.of(task, Kind.EXECUTES)
        if not executing or view.of(task, Kind.READS):
            continue
        message = f"outside text can reach {label(task)}, which executes code"
        foreign = [each for each in executing if each.tool.sandbox is None]
        paths = (f"reads: {way}", f"executes: {(foreign or executing)[0].path}")
        cut = "Cut the path, with context=[] or by taking the source away."
        if foreign:
            fix = f"Execute in a Sandpen sandbox, which the guard can cut off. Or: {cut}"
            yield Finding("uncontained", "violation", message, fix, paths, task.location)
        elif view.policy.strict:
            yield Finding("hand-off", "violation", message, cut, paths, task.location)
        else:
            fix = (
                f"None is needed: the guard takes the sandbox offline first. To avoid that: {cut}"
                if view.crew.guarded
                else "Run the crew under guard(crew), which cuts the sandbox off when that happens."
            )
            yield Finding("hand-off", "warning", message, fix, paths, task.location)


def _host_execution(view: _View) -> Iterator[Finding]:
    crew = view.crew
    agents = [*crew.agents, crew.manager, *(task.agent for task in crew.tasks)]
    tools = [tool for task in crew.tasks for tool in task.tools]
    for agent in filter(None, agents):
        tools += agent.tools
        for setting in ("allow_code_execution", "code_execution_mode"):
            if getattr(agent, setting):
                message = f"{label(agent)} sets {setting}, which runs code outside a sandbox"
                rule = setting.replace("_", "-")
                yield Finding(rule, "violation", message, _USE_SANDPEN, (), agent.location)
    for tool in tools:
        if tool.class_name == "CodeInterpreterTool":
            message = "CodeInterpreterTool can fall back to running code in the crew's own process"
            yield Finding("code-interpreter", "violation", message, _USE_SANDPEN, (), tool.location)
        if tool.unsafe_mode:
            message = f"{label(tool)} sets unsafe_mode, which runs code on the host"
            yield Finding("unsafe-mode", "violation", message, _USE_SANDPEN, (), tool.location)


def _executors(view: _View) -> Iterator[Finding]:
    def path(agent: Agent) -> str:
        return next(f"executes: {each.path}" for each in view.executing if each.holder is agent)

    named = view.policy.executors
    if named is None:
        if len(view.executors) > 1:
            yield Finding(
                "executors",
                "violation",
                f"{len(view.executors)} agents can execute code",
                "Leave execution to one agent, or name them all in Policy(executors=[...]).",
                tuple(map(path, view.executors)),
                view.executors[1].location,
            )
        return
    for agent in view.executors:
        if agent.role.strip() not in map(str.strip, named):
            message = f"{label(agent)} can execute code, and the policy does not name it"
            fix = "Take its execution tools away, or add its role to the policy's executors."
            yield Finding("executors", "violation", message, fix, (path(agent),), agent.location)


def _rounds(view: _View) -> Iterator[Finding]:
    most = view.policy.max_iter
    for agent in view.executors:
        if agent.max_iter is None or not 1 <= agent.max_iter <= most:
            message = f"{label(agent)} executes code with max_iter={agent.max_iter}"
            fix = f"Set max_iter between 1 and {most}, or raise the policy's max_iter."
            yield Finding("max-iter", "violation", message, fix, (), agent.location)


def _caching(view: _View) -> Iterator[Finding]:
    for grant in view.executing:
        if grant.tool.cacheable and (view.crew.cache or grant.holder.cache):
            yield Finding(
                "cached-execution",
                "violation",
                f"{label(grant.holder)} has its execution cached, so a repeated command is not run",
                "Remove cache=True, or use sandpen.crewai.crew_tools(sbx), which is never cached.",
                (),
                view.crew.location if view.crew.cache else grant.holder.location,
            )


def _sandboxes(view: _View) -> Iterator[Finding]:
    used = (each.tool.sandbox for found in view.grants.values() for each in found)
    for sandbox in filter(None, used):
        yield from _sandbox(sandbox, view.crew.guarded)


def _sandbox(sandbox: Sandbox, guarded: bool) -> Iterator[Finding]:
    name, place = sandbox.name, sandbox.location
    for variable in filter(_MODEL_KEY.fullmatch, sandbox.env):
        message = f"the model key {variable} is passed into {name}"
        fix = "Leave it out. If the code needs a key, pass it with secrets=[...], not env."
        yield Finding("model-key", "violation", message, fix, (), place)
    if sandbox.internet and (sandbox.allow is None or "*" in sandbox.allow):
        fix = (
            "The guard narrows that to the policy's hosts at the crew's first command. "
            'To close it from the start, set network={"allow": [...]}.'
            if guarded
            else 'Run the crew under guard(crew), or set network={"allow": [...]}.'
        )
        yield Finding("open-egress", "warning", f"{name} can reach any public host", fix, (), place)
    for volume in sandbox.writable_volumes:
        message = f"what {name} writes to the volume {volume} outlives the run"
        yield Finding("lasting-state", "warning", message, 'Mount it with "mode": "ro".', (), place)
    if sandbox.reconnected:
        message = f"{name} is reconnected to, so what one run leaves in it reaches the next"
        fix = "Create a sandbox for each run, from a snapshot if it needs preparing."
        yield Finding("lasting-state", "warning", message, fix, (), place)
