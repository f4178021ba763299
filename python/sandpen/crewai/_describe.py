"""Live CrewAI objects as the policy's model of a crew."""

import inspect
import os
from typing import Any
from uuid import UUID

from crewai import Crew, Process
from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.utilities.file_store import get_all_files

from sandpen import policy
from sandpen.crewai.fetch import FetchTool
from sandpen.crewai.tools import SandboxTool
from sandpen.crewai.typed import TypedTool
from sandpen.policy import Kind, mcp
from sandpen.sandbox import Sandbox
from sandpen.tools._toolbox import Toolbox

_OWN = ((FetchTool, Kind.READS), (TypedTool, Kind.NEUTRAL))
# CrewAI adds these for what the model already has as an agent's source or coworker.
_ACCOUNTED_FOR = {"RecallMemoryTool", "RememberTool", "LoadSkillTool", "DeferredToolResultReader"}
# So that declaring "mcps" or "apps" covers the tools that they turn into.
_ADDED_BY = {
    "MCPNativeTool": "mcps",
    "MCPToolWrapper": "mcps",
    "CrewAIPlatformActionTool": "apps",
    "AddImageTool": "multimodal",
}


def toolbox_of(tool: Any) -> Toolbox | None:
    """What is behind one of Sandpen's tools, be it a class or a function."""
    if isinstance(tool, SandboxTool):
        return tool._toolbox
    owner = getattr(inspect.unwrap(getattr(tool, "func", tool)), "__self__", None)
    return owner if isinstance(owner, Toolbox) else None


class Describer:
    """Asks the server about each sandbox once, and starts none."""

    def __init__(self) -> None:
        self._sandboxes: dict[str | None, policy.Sandbox] = {}
        self._named: dict[int, int] = {}
        self._members: set[UUID] = set()

    def meet(self, crew: Crew) -> None:
        """Learns whose calls the guard will see, which `tool` needs to know for delegation."""
        agents = [*crew.agents, *(task.agent for task in crew.tasks)]
        self._members |= {each.id for each in agents if each}

    def crew(self, crew: Crew) -> policy.Crew:
        """Its tasks are in the order of `crew.tasks`."""
        self.meet(crew)
        agents: dict[int, policy.Agent] = {}
        tasks: dict[int, policy.Task] = {}

        def agent_of(agent: Any) -> policy.Agent:
            return agents.setdefault(id(agent), self._agent(agent))

        for task in crew.tasks:
            context, agent = None, self._named_agent(crew, task)
            if isinstance(task.context, list):
                context = [tasks.get(id(each)) or policy.Task(_name(each)) for each in task.context]
            tasks[id(task)] = policy.Task(
                _name(task),
                agent_of(agent) if agent else None,
                [self.tool(each) for each in task.tools or ()],
                context if task.context else [],
                bool(task.input_files or get_all_files(crew.id, task.id)),
            )
        members = [agent_of(each) for each in crew.agents]
        # A planner reads every agent's knowledge, and writes into every task.
        planned = [each for agent in members for each in agent.sources if each == "knowledge"]
        return policy.Crew(
            members,
            [tasks[id(each)] for each in crew.tasks],
            hierarchical=crew.process == Process.hierarchical,
            manager=agent_of(crew.manager_agent) if crew.manager_agent else None,
            sources=_sources(crew) + (planned if crew.planning else []),
            cache=crew.cache,
        )

    def _named_agent(self, crew: Crew, task: Any) -> Any:
        """A manager puts itself in that place, once the task's tools have been settled."""
        named = self._named.setdefault(id(task), id(task.agent))
        if task.agent is not crew.manager_agent:
            return task.agent
        return next((each for each in crew.agents if id(each) == named), task.agent)

    def _agent(self, agent: Any) -> policy.Agent:
        # Read from __dict__, as pydantic warns whenever a deprecated field is.
        settings = vars(agent)
        runs_code = bool(settings.get("allow_code_execution"))
        is_set = "code_execution_mode" in agent.model_fields_set
        mode = settings.get("code_execution_mode") if is_set else None
        tools = agent.tools or ()
        added = [each for each in ("apps", "a2a", "multimodal") if settings.get(each)]
        # Such as a web search that the model's provider runs, which no hook sees.
        added += ["builtin_tools"] if getattr(agent.llm, "builtin_tools", None) else []
        return policy.Agent(
            agent.role,
            [self.tool(each) for each in tools],
            [
                *map(_server, settings.get("mcps") or ()),
                *(policy.Tool(each, Kind.READS) for each in added),
            ],
            _sources(agent),
            agent.allow_delegation or any(isinstance(each, BaseAgentTool) for each in tools),
            runs_code,
            mode if runs_code or mode == "unsafe" else None,
            agent.max_iter,
            bool(getattr(agent, "_constructor_cache_opt_in", False)),
        )

    def tool(self, tool: Any) -> policy.Tool:
        """A subclass has its parent's kind, but is not neutral for that."""
        name, own_class = tool.name, type(tool).__name__
        if toolbox := toolbox_of(tool):
            kind = next((kind for base, kind in _OWN if isinstance(tool, base)), Kind.EXECUTES)
            given = tool.sandbox if isinstance(tool, SandboxTool) else toolbox.sandbox()
            return policy.Tool(name, kind, own_class, self._sandbox(given), _is_cached(tool))
        if isinstance(tool, BaseAgentTool) and {each.id for each in tool.agents} - self._members:
            # No hook would tie that agent's calls to this crew.
            both = Kind.READS | Kind.EXECUTES
            return policy.Tool("delegation to an agent outside the crew", both, own_class)
        shipped = type(tool).__module__.partition(".")[0] in ("crewai", "crewai_tools")
        if shipped and (own_class in _ACCOUNTED_FOR or isinstance(tool, BaseAgentTool)):
            return policy.Tool(name, Kind.NEUTRAL, own_class)
        kinds = (policy.classify(each.__name__) for each in type(tool).__mro__)
        known = next((each for each in kinds if each is not None), None)
        if known == Kind.NEUTRAL and not shipped:
            known = None
        if _ADDED_BY.get(own_class) == "mcps":
            known = _kind_of_served(tool)
        unsafe = bool(getattr(tool, "unsafe_mode", False))
        class_name = _ADDED_BY.get(own_class, own_class)
        return policy.Tool(name, known, class_name, None, _is_cached(tool), unsafe)

    def _sandbox(self, given: Sandbox | str | None) -> policy.Sandbox:
        given = given or os.environ.get("SANDPEN_SANDBOX") or None
        key = given.id if isinstance(given, Sandbox) else given
        if key not in self._sandboxes:
            if given is None:
                self._sandboxes[key] = policy.Sandbox("the default sandbox")
            else:
                sandbox = given if isinstance(given, Sandbox) else Sandbox.connect(given)
                self._sandboxes[key] = self._sandboxes.setdefault(sandbox.id, _ask(sandbox))
        return self._sandboxes[key]


def _server(entry: Any) -> policy.Tool:
    words = [entry.command, *entry.args] if hasattr(entry, "command") else []
    return mcp.server_tool(entry if isinstance(entry, str) else getattr(entry, "url", ""), words)


def _kind_of_served(tool: Any) -> Kind:
    """A tool that CrewAI made from an entry of `mcps=`. It keeps the entry only in a closure."""
    entry = getattr(tool, "mcp_server_params", {}).get("url", "")
    if factory := getattr(tool, "_client_factory", None):
        entry = inspect.getclosurevars(factory).nonlocals.get("mcp_config", "")
    kind = _server(entry).kind or Kind.READS
    return kind | Kind.EXECUTES if mcp.executes(tool.original_tool_name) else kind


def _ask(sandbox: Sandbox) -> policy.Sandbox:
    info, rules = sandbox.info(), sandbox.network.get()
    return policy.Sandbox(
        f"the sandbox {info.name or info.id}",
        env=[*info.env_names, *sandbox._found.host_variables],
        internet=rules.internet and not info.untrusted,
        allow=rules.allow,
        writable_volumes=[each["volume"] for each in info.volumes if each["mode"] == "rw"],
        reconnected=sandbox._found.reconnected,
    )


def _name(task: Any) -> str:
    return str(task.name or task.description)


def _sources(holder: Any) -> list[str]:
    found = {
        "knowledge": holder.knowledge_sources or holder.knowledge,
        "memory": holder.memory,
        "skills": holder.skills,
    }
    return [name for name, value in found.items() if value]


def _is_cached(tool: Any) -> bool:
    try:
        return bool(tool.cache_function({}, ""))
    except Exception:
        return True
