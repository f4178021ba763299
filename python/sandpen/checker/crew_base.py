"""What `@CrewBase` and `@crew` do: load the YAML files, and turn their names into objects."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandpen.checker import yaml_file
from sandpen.checker.files import CheckError, Table, place
from sandpen.checker.values import Class, Function, Object, Unknown, leaves

if TYPE_CHECKING:
    from sandpen.checker.interpreter import Interpreter


def load(run: Interpreter, instance: Object, kind: Class) -> None:
    """Gives the instance its `agents_config` and `tasks_config`."""
    members, site = kind.members(), run.where(kind.node, kind.scope)
    for name in ("agents", "tasks"):
        given = members.get(f"{name}_config", f"config/{name}.yaml")
        config: Any = given if isinstance(given, dict) else Unknown(f"{name}_config", site)
        if type(given) is str:
            path = Path(os.path.normpath(kind.scope.path.parent / given))
            found = os.path.lexists(path)
            config = _read(run, path) if found else Unknown(f"{given}, which is missing", site)
        instance.fields[f"{name}_config"] = config
    for name in ("agents_config", "tasks_config"):
        if isinstance(config := instance.fields[name], dict):
            for entry in config.values():
                if isinstance(entry, Table):
                    _link(run, instance, members, entry)


def _read(run: Interpreter, path: Path) -> dict[Any, Any]:
    config = yaml_file.load(path) or {}
    run.step(os.path.getsize(path) // 64)
    if not isinstance(config, dict):
        raise CheckError(f"{place(path, 1)}: expected names, each with its settings below it")
    return config


def _link(run: Interpreter, instance: Object, members: dict[str, Any], entry: Table) -> None:
    def resolve(name: Any) -> Any:
        if not isinstance(name, str):
            return name
        site = Unknown(name, entry.location)
        if name not in members:
            return site
        return run.call(run.attribute(instance, name, site), [], {}, site)

    for key in ("tools", "context", "agent"):
        if value := entry.get(key):
            entry[key] = list(map(resolve, value)) if isinstance(value, list) else resolve(value)
    if isinstance(llm := entry.get("llm"), str) and isinstance(members.get(llm), Function):
        entry["llm"] = resolve(llm)


def gather(run: Interpreter, instance: Object, kind: Class, site: Unknown) -> None:
    """Gives the instance its `agents` and `tasks`."""

    def made_by(mark: str) -> list[Any]:
        return [
            run.call(run.attribute(instance, name, site), [], {}, site)
            for name, member in kind.members().items()
            if isinstance(member, Function) and mark in member.marks
        ]

    tasks = made_by("task")
    assigned = [each.fields.get("agent") for each in leaves(tasks) if isinstance(each, Object)]
    instance.fields |= {"tasks": tasks, "agents": leaves([assigned, made_by("agent")])}
