"""From a path to what there is to say about it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from sandpen.checker import json_project, jsonc
from sandpen.checker.describe import Describer
from sandpen.checker.files import CheckError, place
from sandpen.checker.interpreter import Interpreter
from sandpen.checker.modules import Finder, walk
from sandpen.checker.values import Object, is_constant, leaves, options
from sandpen.policy import Finding, Location, Policy, review
from sandpen.policy.reach import grants, label


@dataclass
class Result:
    """`crews` also has the agents and tasks that work outside any crew."""

    crews: set[Location | None] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)
    unresolved: set[tuple[Location, str]] = field(default_factory=set)

    def note(self, where: Location, message: str) -> None:
        """Records something that could not be worked out."""
        self.unresolved.add((where, message))


def check(given: str, fixed: Policy | None = None) -> Result:
    """Reviews every crew at the path: under `fixed`, or else the policy that its code gives it."""
    result = Result()
    _review(read(given, result), fixed, result)
    if not result.crews:
        raise found_nothing(given, result)
    return result


def read(given: str, result: Result) -> list[Object]:
    """The crews, tasks and agents that the project would make, and its calls of the guard."""
    path = Path(os.path.abspath(given))
    if not given or not os.path.exists(path):
        raise CheckError(f'there is no file or folder "{given}"')
    if path.is_dir():
        paths = list(walk(path, lambda each, why: result.note(place(each, 1), why)))
    elif path.suffix in (".py", ".json", ".jsonc"):
        paths = [path]
    else:
        raise CheckError(f"{given} is not a Python file or a crew.jsonc. Name the project's folder")
    run = Interpreter(Finder(path if path.is_dir() else path.parent), result.note)
    for each in paths:
        if each.suffix == ".ipynb":
            result.note(place(each, 1), "notebooks are not read")
        elif each.suffix != ".py":
            run.attempt(place(each, 1), partial(json_project.load, run, each))
    run.explore([each for each in paths if each.suffix == ".py"])
    return run.made


def found_nothing(given: str, result: Result) -> CheckError:
    """The error for a path with no crew, with what may explain that."""
    notes = "".join(f"\n{where}: {why}" for where, why in sorted(result.unresolved, key=str)[:5])
    return CheckError(f"found no CrewAI crew, task or agent in {given}{notes}")


def _review(made: list[Object], fixed: Policy | None, result: Result) -> None:
    describer = Describer(result.note)
    policies = {} if fixed else _policies(made, describer)
    guarded = {
        crew.location
        for call in made
        if call.origin.endswith(".guard")
        for crew in leaves(call.argument(0, "crew"))
        if isinstance(crew, Object)
    }
    jobs = [
        (replace(described, guarded=crew.location in guarded), rules)
        for crew in made
        if crew.part == "crew"
        for described in describer.crew(crew)
        for rules in policies.get(crew.location) or [fixed or Policy()]
    ]
    for kind in ("task", "agent"):
        covered = {each.location for each in describer.used}
        for part in (each for each in made if each.part == kind):
            if part.location not in covered or (part.has_run and part not in describer.used):
                jobs.append((describer.alone(part), fixed or Policy()))
    found = list(describer.tools.findings)
    for crew, rules in jobs:
        result.crews.add(crew.location)
        found += review(crew, rules).findings
        for tool in (each.tool for task in crew.tasks for each in grants(crew, task)):
            if tool in describer.tools.suspects and not rules.knows(tool):
                message = f"{label(tool)} may execute code: {describer.tools.suspects[tool]}"
                fix = (
                    f"If the model chooses what it runs, say so: Policy(executes={[tool.name]!r})."
                )
                found.append(Finding("may-execute", "warning", message, fix, (), tool.location))
    result.findings = list(dict.fromkeys(found))


def _policies(made: list[Object], describer: Describer) -> dict[Location, list[Policy]]:
    """For the place where a crew is made, the policies that it is guarded or checked under."""
    found: dict[Location, list[Policy]] = {}
    for call in (each for each in made if not each.part):
        for crew in leaves(call.argument(0, "crew")):
            if isinstance(crew, Object):
                given = options(call.argument(1, "policy"))
                known = found.setdefault(crew.location, [])
                known += [e for e in (_policy(v, call, describer) for v in given) if e not in known]
    return found


def _policy(value: Any, call: Object, describer: Describer) -> Policy:
    if not isinstance(value, Object) or not value.origin.endswith(".Policy"):
        describer.doubt(value, call.location, "the policy, so the default one was used")
        return Policy()
    settings = {}
    for name, setting in value.fields.items():
        if all(map(is_constant, setting if isinstance(setting, list) else [setting])):
            settings[name] = setting
        elif name not in ("trusted_hosts", "registries"):  # no finding depends on these
            describer.doubt(setting, value.location, f"the policy's {name}, so it was left out")
    return _valid_policy(settings, value.location)


def read_policy(given: str) -> Policy:
    """The policy in a JSON file."""
    path = Path(os.path.abspath(given))
    if not isinstance(settings := jsonc.load(path), dict):
        raise CheckError(f"{place(path, 1)}: a policy must be an object, in braces")
    return _valid_policy(settings, place(path, 1))


def _valid_policy(settings: dict[str, Any], where: Location) -> Policy:
    defaults = {each.name: each.default for each in fields(Policy)}
    for name, value in settings.items():
        if name not in defaults:
            raise CheckError(f'{where}: a policy has no "{name}". It has {", ".join(defaults)}')
        if isinstance(default := defaults[name], int):
            wanted = "true or false" if isinstance(default, bool) else "a whole number"
            fits = type(value) is type(default)
        else:
            wanted = "a list of strings"
            fits = value is default or (
                isinstance(value, list) and all(isinstance(e, str) for e in value)
            )
        if not fits:
            raise CheckError(f'{where}: the policy\'s "{name}" must be {wanted}')
    try:
        return Policy(**settings)
    except ValueError as error:
        raise CheckError(f"{where}: {error}") from error
