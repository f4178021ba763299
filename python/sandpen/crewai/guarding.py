"""`check` and `guard`.

CrewAI's hooks are process-wide, so one set serves every guarded crew. A crew's guard is found among
its kickoff callbacks, which `Crew.copy` and so `kickoff_for_each` keep.
"""

import threading
import weakref
from dataclasses import replace
from typing import Any

from crewai import Crew
from crewai.hooks.dispatch import HookAborted, InterceptionPoint, get_hooks, register

from sandpen.crewai._describe import Describer
from sandpen.crewai._watch import Watch
from sandpen.errors import PolicyError
from sandpen.policy import Policy, Report, review
from sandpen.tools import _wording

_installing = threading.Lock()
# CrewAI calls the two hooks of a blocked call one after the other, on one thread.
_blocked = threading.local()


def check(crew: Crew, policy: Policy | None = None) -> Report:
    """Reviews a crew without running it. The report is true if it has no violation."""
    _check_arguments(crew, policy)
    return review(replace(Describer().crew(crew), guarded=bool(_guard_of(crew))), policy)


def guard(crew: Crew, policy: Policy | None = None, *, outside_inputs: bool = False) -> Crew:
    """Enforces the policy whenever this crew or a copy of it runs. Gives the crew back.

    Set `outside_inputs` if the kickoff's inputs or the tasks' descriptions hold outside text.
    """
    _check_arguments(crew, policy)
    others = [each for each in crew.before_kickoff_callbacks if not isinstance(each, _Guard)]
    crew.before_kickoff_callbacks = [*others, _Guard(policy or Policy(), outside_inputs)]
    _install()
    return crew


def _check_arguments(crew: object, policy: object) -> None:
    if not isinstance(crew, Crew):
        raise TypeError(
            f"Expected a Crew, not {type(crew).__name__}. For a project, pass its crew()."
        )
    if not isinstance(policy, Policy | None):
        raise TypeError(f"Expected a sandpen.crewai.Policy, not {type(policy).__name__}.")


class _Refusal(PolicyError, HookAborted):
    """CrewAI swallows any other exception that a hook raises."""

    def __init__(self, code: str, message: str, hint: str | None = None) -> None:
        # The two bases take different arguments, so neither can call on to the other.
        HookAborted.__init__(self, message, "sandpen")
        self.code, self.message, self.hint = self.args = (code, message, hint)


class _Guard:
    def __init__(self, policy: Policy, outside_inputs: bool) -> None:
        self._policy = policy
        self._outside_inputs = outside_inputs
        self._lock = threading.Lock()
        self._watches: dict[int, Watch] = {}

    def __call__(self, inputs: Any) -> Any:
        """Puts the hooks back, in case they have been cleared."""
        _install()
        return inputs

    def watch(self, crew: Crew, *, afresh: bool = False) -> Watch:
        with self._lock:
            known = id(crew) in self._watches
            if not known:
                weakref.finalize(crew, self._watches.pop, id(crew), None)
            if afresh or not known:
                self._watches[id(crew)] = Watch(self._policy, self._outside_inputs)
            return self._watches[id(crew)]


def _guard_of(crew: object) -> _Guard | None:
    callbacks = getattr(crew, "before_kickoff_callbacks", ())
    return next((each for each in callbacks if isinstance(each, _Guard)), None)


def _install() -> None:
    hooks: dict[InterceptionPoint, Any] = {
        InterceptionPoint.INPUT: _before_kickoff,
        InterceptionPoint.PRE_TOOL_CALL: _before_call,
        InterceptionPoint.POST_TOOL_CALL: _after_call,
    }
    with _installing:
        for point, hook in hooks.items():
            if hook not in get_hooks(point):
                register(point, hook)


def _before_kickoff(context: Any) -> None:
    if not (found := _guard_of(context.crew)):
        return
    try:
        report = found.watch(context.crew, afresh=True).begin(context.crew)
    except Exception as error:
        raise _Refusal(
            "policy_violation", f"The guard could not check the crew: {error}"
        ) from error
    if not report.ok:
        findings = "\n".join(map(str, report.violations))
        raise _Refusal("policy_violation", f"The guard refused the crew.\n{findings}")


def _before_call(context: Any) -> bool | None:
    try:
        # The context names the first crew that the agent ever worked in, and the agent its latest.
        crews = (getattr(context.agent, "crew", None), context.crew)
        crew = next(filter(_guard_of, crews), None)
        found = _guard_of(crew)
        reason = found.watch(crew).admit(crew, context) if found else None  # type: ignore[arg-type]
    except Exception as error:
        reason = f"it could not be checked ({error})"
    _blocked.reason = reason
    return False if reason else None


def _after_call(_context: Any) -> str | None:
    reason = vars(_blocked).pop("reason", None)
    if not reason:
        return None
    return _wording.bounded(
        f"Sandpen's guard refused this call: {reason}. Nothing was run. "
        "Do not try it another way. Say so in your final answer."
    )
