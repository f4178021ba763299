"""What calls that leave the project give, for the few that crews are put together with.

A path, an open file and a file's text all stand as the file's name, until something parses them.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandpen.checker import jsonc, yaml_file
from sandpen.checker.expressions import store, subscript
from sandpen.checker.files import CheckError
from sandpen.checker.values import (
    ABSENT,
    MAX_ITEMS,
    REST,
    External,
    Function,
    Object,
    Unknown,
    Vague,
    bounded,
    either,
    entries,
    is_constant,
    items_of,
    leaves,
    maybe,
    options,
)

if TYPE_CHECKING:
    from sandpen.checker.interpreter import Interpreter

_SAME = {"open", "str", "pathlib.Path", "os.path.abspath", "os.path.realpath", "textwrap.dedent"}
_SEQUENCES = {"list", "tuple", "set", "frozenset", "sorted", "reversed", "iter", "itertools.chain"}
_PARSERS = {
    "yaml.safe_load": yaml_file.load,
    "yaml.load": yaml_file.load,
    "json.load": jsonc.load,
    "json.loads": jsonc.load,
}


def call(
    run: Interpreter, callee: External, arguments: list[Any], named: dict[str, Any], site: Unknown
) -> Any:
    """Anything not modelled gives an Object that remembers the call."""
    name, owner = callee.name, callee.owner
    method, first = name.rpartition(".")[2], arguments[0] if arguments else None
    if isinstance(owner, list):
        return _list_method(run, [] if owner is ABSENT else owner, name, arguments, site)
    if isinstance(owner, dict):
        return _dict_method(run, owner, name, arguments, named, site)
    if isinstance(owner, str):
        if name in ("resolve", "absolute", "open", "read", "read_text"):
            return owner
        return Vague(owner) if name in ("format", "strip") else site
    if isinstance(owner, Object) and owner.part:
        if method in ("copy", "model_copy"):
            changes = entries(named.get("update"), site.location)
            return run.make(Object(owner.origin, site.location), owner.fields | changes)
        if "kickoff" in method or method.startswith("execute"):
            _mark_as_run(owner)
    if isinstance(owner, Object) and method in ("append", "extend", "insert"):
        owner.added += arguments[-1:]
    if method in ("enter_context", "enter_async_context") or name in _SAME:
        return first if len(arguments) == 1 or name == "open" else _path(arguments, site)
    if method == "tool" and isinstance(first, Object | Function):
        return as_tool(first, None, site)
    if isinstance(owner, Object) and name.endswith("tool.__call__") and first:
        return as_tool(first, owner.argument(0, "name"), site)
    if name in _PARSERS:
        return _parse(run, name, first, site)
    if (found := _builtin(run, name, arguments, named, site)) is not NotImplemented:
        return found
    made = run.make(Object(name, site.location, arguments=arguments, owner=owner), named)
    return made.argument(0, "crew") if name.startswith("sandpen.") and method == "guard" else made


def as_tool(function: Any, name: Any, site: Unknown) -> Object:
    """What a `tool` decorator makes of a function. Sandpen's functions stay what they are."""
    if isinstance(function, Object):
        return function
    own = getattr(getattr(function, "node", None), "name", None)
    return Object("tool", site.location, {"name": name or own, "func": function})


def _mark_as_run(part: Object) -> None:
    inner = leaves([part.fields.get(each) for each in ("agents", "tasks", "agent")])
    for each in (part, *inner):
        if isinstance(each, Object):
            each.has_run = True


def _builtin(
    run: Interpreter, name: str, arguments: list[Any], named: dict[str, Any], site: Unknown
) -> Any:
    match name, arguments:
        case _ if name in _SEQUENCES:
            return bounded([item for each in arguments for item in items_of(each)])
        case "copy.copy" | "copy.deepcopy", [value]:
            return value.copy() if isinstance(value, list | dict) else value
        case "typing.cast", [_, value]:
            return value
        case "dict", _:
            return entries(either(arguments), site.location) | named
        case "range", [int(count)] if count <= 16:
            return list(range(count))
        case "enumerate", [values, *_]:
            return [[site, each] for each in items_of(values)]
        case "zip", _ if all(isinstance(each, list) for each in arguments):
            if len(set(map(len, arguments))) == 1:
                return [list(row) for row in zip(*arguments, strict=True)]
            return [maybe([subscript(each, site, site) for each in arguments])]
        case "map", [function, values]:
            return [run.call(function, [each], {}, site) for each in items_of(values)]
        case "filter", [_, values]:
            return [maybe(each) for each in items_of(values)]
        case "getattr", [value, key, *default]:
            known = all(type(each) is str for each in options(key))
            found = [run.attribute(value, each, site) for each in options(key)] if known else [site]
            return either([*found, *default])
        case "setattr", [holder, key, value]:
            return run.set_attribute(holder, key, value)
        case "pathlib.Path.cwd" | "os.getcwd", _:
            return "."
        case "os.path.join", _:
            return _path(arguments, site)
        case "os.path.dirname", [path] if type(path) is str:
            return os.path.dirname(path)
        case "os.environ.copy", _:
            return External("os.environ")
        case "os.environ.get", _:
            return Object("os.getenv", site.location, arguments=arguments)
        case "pydantic.Field" | "dataclasses.field", _:
            if "default_factory" in named:
                return run.call(named["default_factory"], [], {}, site)
            return arguments[0] if arguments else named.get("default", site)
    return NotImplemented


def _path(parts: list[Any], site: Unknown) -> Any:
    known = parts and all(type(each) is str for each in parts)
    return os.path.join(*parts) if known and sum(map(len, parts)) < MAX_ITEMS else site


def _parse(run: Interpreter, parser: str, name: Any, site: Unknown) -> Any:
    reader = Path(os.path.abspath(site.location.file))
    if type(name) is not str or not (path := run.finder.data(name, reader)):
        return site
    try:
        run.step(os.path.getsize(path) // 64)
        return _PARSERS[parser](path)
    except CheckError as error:
        # It may be data that has nothing to do with a crew.
        return Unknown(str(error), site.location)


def _list_method(
    run: Interpreter, items: list[Any], name: str, arguments: list[Any], site: Unknown
) -> Any:
    match name, arguments:
        case ("append" | "add", [value]) | ("insert", [_, value]):
            added = [value]
        case "extend" | "update", [value]:
            added = items_of(value)
        case "copy", _:
            return list(items)
        case "pop" | "remove" | "clear" | "discard", _:
            taken = subscript(items, site, site)
            items[:] = map(maybe, items)
            return taken
        case _:
            return site
    at = arguments[0] if name == "insert" and type(arguments[0]) is int else len(items)
    items[at:at] = map(maybe, added) if run.doubt else added
    bounded(items)
    return None


def _dict_method(
    run: Interpreter,
    table: dict[Any, Any],
    name: str,
    arguments: list[Any],
    named: dict[str, Any],
    site: Unknown,
) -> Any:
    match name, arguments:
        case "get" | "pop" | "setdefault", [key, *default]:
            if name == "setdefault" and not (is_constant(key) and key in table):
                store(table, key, either(default), doubtful=True)
            if not is_constant(key) or (key not in table and REST in table):
                return either([subscript(table, key, site), either(default)])
            return table.get(key, either(default))
        case "update", _:
            for key, value in (entries(either(arguments), site.location) | named).items():
                store(table, key, value, doubtful=run.doubt > 0)
            return None
        case "items", _:
            return [[site if key == REST else key, value] for key, value in table.items()]
        case "keys", _:
            return items_of(table)
        case "values", _:
            return list(table.values())
        case "copy", _:
            return dict(table)
    return site
