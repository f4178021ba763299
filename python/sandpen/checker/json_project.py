"""A crew.jsonc and its agents/ folder, as the values that the same crew in Python would give."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from sandpen.checker import jsonc
from sandpen.checker.files import CheckError, Table, place
from sandpen.checker.interpreter import Interpreter
from sandpen.checker.values import REST, Class, External, Object, Unknown
from sandpen.policy import Location, classify


def load(run: Interpreter, path: Path) -> None:
    """Adds the crew to what the interpreter has made."""
    crew, agents = _table(jsonc.load(path), place(path, 1), "the crew"), {}

    def agent(name: Any, where: Location) -> Object:
        if not isinstance(name, str):
            raise CheckError(f"{where}: an agent is given by the name of its file in agents/")
        if name not in agents:
            agents[name] = _agent(run, path, name, where)
        return agents[name]

    tasks: list[Object] = []
    by_name: dict[str, Object] = {}
    for entry in _list(crew, "tasks", required=True):
        task = _table(entry, crew.location, "a task")
        fields = _fields(run, path, task)
        if task.get("agent") is not None:
            fields["agent"] = agent(task["agent"], task.location)
        if task.get("context") is not None:
            names = map(str, _list(task, "context"))
            fields["context"] = [by_name.get(e) or Unknown(e, task.location) for e in names]
        tasks.append(run.make(Object("crewai.Task", task.location), fields))
        by_name[str(task.get("name"))] = tasks[-1]
    members = [agent(each, crew.location) for each in _list(crew, "agents", required=True)]
    fields = crew | {"agents": members, "tasks": tasks}
    if isinstance(manager := crew.get("manager_agent"), str):
        fields["manager_agent"] = agent(manager, crew.location)
    run.make(Object("crewai.Crew", crew.location), fields)


def _agent(run: Interpreter, crew: Path, name: str, where: Location) -> Object:
    paths = [crew.parent / "agents" / f"{name}{ending}" for ending in (".jsonc", ".json")]
    if not (path := next(filter(os.path.exists, paths), None)):
        raise CheckError(f"{where}: there is no agents/{name[:80]}.jsonc")
    table = _table(jsonc.load(path), place(path, 1), "an agent")
    if table.get("settings") is not None:
        table.update(_table(table["settings"], table.location, '"settings"'))
    return run.make(Object("crewai.Agent", table.location), _fields(run, crew, table))


def _fields(run: Interpreter, crew: Path, table: Table) -> dict[str, Any]:
    fields = dict(table)
    fields["tools"] = [_tool(run, crew, e, table.location) for e in _list(table, "tools") if e]
    if isinstance(table.get("type"), dict):
        fields[REST] = Unknown(f"the class {table['type'].get('python')}", table.location)
    return fields


def _tool(run: Interpreter, crew: Path, entry: Any, where: Location) -> Any:
    named = {}
    if isinstance(entry, Table) and isinstance(entry.get("tool_type"), str):
        named, where = dict(entry), entry.location
        entry = ":".join(entry["tool_type"].rsplit(".", 1))
    if not isinstance(entry, str):
        raise CheckError(f'{where}: a tool is a name, or an object with a "tool_type"')
    site = Unknown(entry, where)
    module, _, name = entry.rpartition(":")
    if entry.startswith("platform:"):
        return Object("crewai_tools.CrewaiPlatformTools", where)
    if module == "custom":
        return _custom(run, crew.parent / "tools" / f"{name}.py", site)
    if not module:
        names = (name, f"{name}Tool", "".join(map(str.capitalize, name.split("_"))) + "Tool")
        name = next((each for each in names if classify(each) is not None), name)
    if not all(map(str.isidentifier, [*filter(None, module.split(".")), name])):
        return site
    source = run.imported(module, 0, crew) if module else External("crewai_tools")
    return run.call(run.attribute(source, name, site), [], named, site)


def _custom(run: Interpreter, path: Path, site: Unknown) -> Any:
    names = run.module(path).names if os.path.isfile(path) else {}
    found = [
        run.call(each, [], {}, site) if isinstance(each, Class) else each
        for each in names.values()
        if isinstance(each, Class | Object) and each.origin.lower().endswith("tool")
    ]
    return found or site


def _table(value: Any, where: Location, what: str) -> Table:
    if not isinstance(value, Table):
        raise CheckError(f"{where}: {what} must be an object, in braces")
    return value


def _list(table: Table, key: str, *, required: bool = False) -> list[Any]:
    value = table.get(key)
    if not isinstance(value, list) and (required or value is not None):
        raise CheckError(f'{table.location}: "{key}" must be a list, in square brackets')
    return value or []
