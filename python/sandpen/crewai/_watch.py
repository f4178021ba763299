"""The guard's decisions during one run of a crew.

Outside text counts as having arrived wherever the crew's structure lets it, whether or not a call
was seen to fetch it. So a replayed task or a cached result hides nothing. Text that the structure
does not explain counts as having reached the whole crew.
"""

from typing import Any

from crewai import Crew
from crewai.utilities.string_utils import sanitize_tool_name

from sandpen import policy
from sandpen.crewai._describe import Describer, toolbox_of
from sandpen.policy import Kind, Policy, Report, review
from sandpen.policy.hosts import narrow
from sandpen.policy.reach import coworkers, grants, label, outside_text
from sandpen.sandbox import Sandbox

_REASON_BYTES = 500


class Watch:
    """It keeps no reference to the crew, and looks at it anew for each call."""

    def __init__(self, rules: Policy, outside_inputs: bool) -> None:
        self._policy = rules
        self._describer = Describer()
        self._everywhere = "the crew's inputs" if outside_inputs else None

    def begin(self, crew: Crew) -> Report:
        """Reviews the crew, and gives its tools a fresh count of calls."""
        for holder in [*crew.agents, *crew.tasks]:
            for toolbox in filter(None, map(toolbox_of, holder.tools or ())):  # type: ignore[attr-defined]
                toolbox.budget.reset()
        return review(self._describer.crew(crew), self._policy)

    def admit(self, crew: Crew, call: Any) -> str | None:
        """Makes the sandbox safe for a call, or gives the reason to refuse it."""
        if call.tool is None:
            return "there is no such tool"
        self._describer.meet(crew)
        if (crew._inputs or {}).get("crewai_trigger_payload") is not None:
            self._everywhere = self._everywhere or "the trigger's payload"
        executor = getattr(call.agent, "agent_executor", None)
        handed = getattr(executor, "original_tools", None) or ()
        # On the text path CrewAI shows the hook the last tool of a name, and runs the first.
        name = sanitize_tool_name(call.tool.name)
        if len({id(each) for each in handed if sanitize_tool_name(each.name) == name}) > 1:
            return f'two tools are named "{name}". Each set of tools needs a different prefix'
        live = getattr(call.tool, "_original_tool", None) or call.tool
        tool = self._describer.tool(live)
        kind = self._policy.kind_of(tool)
        toolbox = toolbox_of(live)
        if not kind and not toolbox:
            return None

        model = self._describer.crew(crew)
        # The calls of an agent that plans name the first task that it ever had.
        running = call.task and getattr(executor, "task", call.task)
        task = next((b for a, b in zip(crew.tasks, model.tasks, strict=True) if a is running), None)
        if refusal := self._violation(model, handed, tool):
            return refusal
        way = self._way(model, task, call.agent)
        if Kind.READS in kind and not (task and way):
            self._everywhere = self._everywhere or label(tool)
        if toolbox and Kind.READS not in kind:
            # A typed tool takes values, which matter only where an agent's code could read them.
            exposed = Kind.EXECUTES in kind or self._has_executor(model, tool.sandbox)
            return self._prepare(toolbox.sandbox(), way if exposed else None, kind)
        if Kind.EXECUTES in kind and way:
            return f"outside text has reached you ({way}), and this tool cannot be contained"
        return None

    def _violation(self, model: policy.Crew, handed: Any, tool: policy.Tool) -> str | None:
        if violations := review(model, self._policy).violations:
            return violations[0].message
        # What CrewAI has really handed the agent, which can be more than the crew shows.
        held = [tool, *map(self._describer.tool, handed)]
        reading = [each for each in held if Kind.READS in self._policy.kind_of(each)]
        executing = [each for each in held if Kind.EXECUTES in self._policy.kind_of(each)]
        if reading and executing:
            return (
                f"this task holds both {label(reading[0])}, which brings in outside text, "
                f"and {label(executing[0])}, which executes code"
            )
        return None

    def _way(self, model: policy.Crew, task: policy.Task | None, agent: Any) -> str | None:
        ways = outside_text(model, self._policy)
        if task:
            return ways.get(task) or self._everywhere
        # Delegated work is a task of its own, which does not say where it came from.
        role = getattr(agent, "role", None)
        origins = [t for t in model.tasks if any(each.role == role for each in coworkers(model, t))]
        found = (ways[each] for each in origins or model.tasks if each in ways)
        return next(found, self._everywhere)

    def _has_executor(self, model: policy.Crew, sandbox: policy.Sandbox | None) -> bool:
        return any(
            each.tool.sandbox is sandbox and Kind.EXECUTES in self._policy.kind_of(each.tool)
            for task in model.tasks
            for each in grants(model, task)
        )

    def _prepare(self, sandbox: Sandbox, way: str | None, kind: Kind) -> str | None:
        info = sandbox.info()
        if info.untrusted and not way:
            way = self._everywhere = f"the untrusted sandbox {sandbox.id}"
        if way and self._policy.strict and Kind.EXECUTES in kind:
            return f"outside text has reached you ({way}), and the policy is strict"
        if way and not info.untrusted:
            sandbox.distrust(way.encode(errors="replace")[:_REASON_BYTES].decode(errors="ignore"))
        # Also under the mark, for when it is lifted.
        rules = sandbox.network.get()
        allow = narrow(rules.allow, rules.lists, self._policy)
        if rules.internet and (rules.allow is None or set(allow) != set(rules.allow)):
            sandbox.network.set(allow=allow, deny=rules.deny)
        return None
