"""Follows a project's Python over stand-in values, and collects the crews that it would make."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sandpen.checker import crew_base, library
from sandpen.checker.files import CheckError, Table, place, read_bytes, read_python
from sandpen.checker.modules import Finder, module_at
from sandpen.checker.statements import Statements
from sandpen.checker.values import (
    REST,
    Class,
    Either,
    External,
    Function,
    Object,
    Scope,
    TooComplex,
    Unknown,
    either,
    entries,
    is_constant,
    items_of,
    leaves,
    options,
)
from sandpen.policy import Location

MAX_STEPS = 500_000
MAX_TOTAL_STEPS = 10_000_000

# A function with one of these decorators gives the same object each time.
_REMEMBERED = {"agent", "task", "crew", "tool", "cache", "lru_cache", "cached_property"}
_LISTS = ("tools", "agents", "tasks", "context", "mcps", "apps", "knowledge_sources")


class Interpreter(Statements):
    """`made` has the crews, tasks and agents, and the calls of `guard` and `check`."""

    def __init__(self, finder: Finder, note: Callable[[Location, str], None]) -> None:
        self.finder = finder
        self.made: list[Object] = []
        self._note = note
        self._modules: dict[Path, Scope] = {}
        self._names: dict[Path, str] = {}
        self._uncalled: dict[ast.AST, Function] = {}
        self._called: set[ast.AST] = set()
        self._mentioned: set[str] = set()
        self._active: list[ast.AST] = []
        self._remembered: dict[tuple[Any, ...], Any] = {}
        self._steps = 0
        self._deadline = MAX_STEPS

    def explore(self, paths: list[Path]) -> None:
        """Follows each file, then each of its functions that nothing was seen to call."""
        for path in paths:
            self.attempt(place(path, 1), partial(self.module, path))
        wanted = set(paths)
        while waiting := [e for e in self._uncalled.values() if e.scope.path in wanted]:
            # Callers go first, since they know what the arguments are.
            waiting.sort(key=lambda each: getattr(each.node, "name", "") in self._mentioned)
            for function in waiting:
                if self._uncalled.pop(function.node, None):
                    where = self.where(function.node, function.scope)
                    self.attempt(where, partial(self._enter, function, where))
                    self._called.add(function.node)

    def attempt(self, where: Location, work: Callable[[], object]) -> None:
        """Does the work within the limits, and notes it if that fails."""
        self._deadline = self._steps + MAX_STEPS
        try:
            work()
        except TooComplex as error:
            self._note(where, f"this was not followed to its end: {error}")
        except RecursionError:
            self._note(where, "this was not followed to its end: it is nested too deeply")

    def _enter(self, function: Function, where: Location) -> None:
        site = Unknown("an argument", where)
        if function.home and "staticmethod" not in function.marks:
            receiver: Any = function.home
            if "classmethod" not in function.marks:
                receiver = self._instantiate(function.home, [], {REST: site}, site)
            function = replace(function, receiver=receiver)
        if function.node not in self._called:
            self.call(function, [], {REST: site}, site)

    def step(self, cost: int = 1) -> None:
        self._steps += cost
        if self._steps > MAX_TOTAL_STEPS:
            raise CheckError(
                f"the code takes over {MAX_TOTAL_STEPS} steps to follow. Name a folder in it"
            )
        if self._steps > self._deadline:
            raise TooComplex(f"it takes more than {MAX_STEPS} steps")

    def where(self, node: ast.AST, scope: Scope) -> Location:
        if scope.path not in self._names:
            self._names[scope.path] = place(scope.path, 1).file
        return Location(self._names[scope.path], getattr(node, "lineno", 1))

    def module(self, path: Path) -> Scope:
        """The names of a file, or of a folder that serves as a package."""
        if path not in self._modules:
            scope = self._modules[path] = Scope(path, names={"__file__": str(path)})
            if not os.path.isdir(path):
                tree = self._parse(path)
                for node in ast.walk(tree):
                    if isinstance(node, ast.Name | ast.Attribute):
                        self._mentioned.add(node.id if isinstance(node, ast.Name) else node.attr)
                doubt, self.doubt = self.doubt, 0
                try:
                    self.follow(tree.body, scope)
                finally:
                    self.doubt = doubt
        return self._modules[path]

    def _parse(self, path: Path) -> ast.Module:
        """A broken file stops the check only if it may be part of a crew."""
        try:
            return read_python(path)
        except CheckError as error:
            if b"crew" in read_bytes(path).replace(b"\0", b"").lower():
                raise
            self._note(place(path, 1), f"this file was not read: {error}")
            return ast.Module([], [])

    def imported(self, name: str, level: int, importer: Path) -> Scope | External:
        """What `import name` gives."""
        path = self.finder.module(name, level, importer)
        if path and (level or not os.path.isdir(path) or any(path.glob("**/*.py"))):
            return self.module(path)
        return External("." * level + name)

    def bring_in(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        site = Unknown(node, self.where(node, scope))
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                scope.names[alias.asname or name] = self.imported(name, 0, scope.path)
                continue
            source = self.imported(node.module or "", node.level, scope.path)
            if alias.name != "*":
                scope.names[alias.asname or alias.name] = self.attribute(source, alias.name, site)
            elif isinstance(source, Scope):
                scope.names |= {k: v for k, v in source.names.items() if not k.startswith("_")}
                scope.stars = list(dict.fromkeys(scope.stars + source.stars))
            else:
                scope.stars.append(source.name)

    def define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, scope: Scope
    ) -> Function | Class | Object:
        site = Unknown(node.name, self.where(node, scope))
        decorators = leaves([self.evaluate(each, scope) for each in node.decorator_list])
        outside = {_origin(each): each for each in decorators}
        marks = {each.rpartition(".")[2] for each in outside}
        if isinstance(node, ast.ClassDef):
            return self._class(node, scope, "CrewBase" in marks)
        function = Function(node, scope, marks)
        if node not in self._called:
            self._uncalled[node] = function
        for name, decorator in outside.items():
            if name.endswith(".typed_tool") and isinstance(decorator, Object):
                return replace(decorator, fields={"name": node.name} | decorator.fields)
            if name.endswith(".tool") and not name.startswith("crewai.project"):
                given = decorator.argument(0, "name") if isinstance(decorator, Object) else None
                return library.as_tool(function, given, site)
        return function

    def _class(self, node: ast.ClassDef, scope: Scope, is_crew_base: bool) -> Class:
        parents = leaves([self.evaluate(each, scope) for each in node.bases])
        origins = [each.origin if isinstance(each, Class) else _origin(each) for each in parents]
        origin = min(origins, key=lambda e: not e.startswith(("crewai", "sandpen")), default="")
        bases = [each for each in parents if isinstance(each, Class)]
        is_crew_base = is_crew_base or any(each.is_crew_base for each in bases)
        kind = Class(node, Scope(scope.path, scope), bases, origin, is_crew_base)
        self.follow(node.body, kind.scope)
        for member in leaves(list(kind.scope.names.values())):
            if isinstance(member, Function) and member.scope is kind.scope:
                member.home, member.scope = kind, scope
        for replaced in [k for k, v in self._uncalled.items() if v.scope is kind.scope]:
            del self._uncalled[replaced]
        return kind

    def attribute(self, value: Any, name: str, site: Unknown) -> Any:
        self.step()
        match value:
            case Either():
                return either(self.attribute(e, name, site) for e in value.options if e is not None)
            case Scope():
                return self._module_attribute(value, name, site)
            case External("super", Function(home=Class() as home, receiver=receiver)):
                if name in (members := home.members(inherited=True)):
                    return self._bound(members[name], receiver, site)
                return External(f"super.{name}", receiver)
            case External():
                return External(f"{value.name}.{name}"[:300], value.owner)
            case Class() if name in (members := value.members()):
                return self._bound(members[name], value, site)
            case Object():
                return self._object_attribute(value, name, site)
            case str() if name == "parent" and type(value) is str:
                return os.path.dirname(value)
            case list() | dict() | str():
                return External(name, value)
        return site

    def _module_attribute(self, module: Scope, name: str, site: Unknown) -> Any:
        if name in module.names:
            return module.names[name]
        folder = module.path.parent if module.path.name == "__init__.py" else module.path
        if name.isidentifier() and (path := module_at(folder, [name])):
            return self.module(path)
        return External(f"{module.stars[0]}.{name}") if module.stars else site

    def _object_attribute(self, holder: Object, name: str, site: Unknown) -> Any:
        if holder.part and name in _LISTS and not holder.fields.get(name):
            # CrewAI starts a task's list with its agent's tools.
            agents = leaves(holder.fields.get("agent")) if name == "tools" else []
            held = [each.fields.get(name) if isinstance(each, Object) else each for each in agents]
            holder.fields[name] = leaves([held, holder.fields.get(REST)])
        if name in holder.fields:
            return holder.fields[name]
        if holder.of and name in (members := holder.of.members()):
            return self._bound(members[name], holder, site)
        if holder.of and not holder.part:
            return site
        return External(f"{holder.origin}.{name}"[:300], holder)

    def _bound(self, member: Any, receiver: Any, site: Unknown) -> Any:
        if not isinstance(member, Function) or "staticmethod" in member.marks:
            return member
        if "classmethod" in member.marks:
            return replace(member, receiver=getattr(receiver, "of", receiver))
        if isinstance(receiver, Class):
            return member
        method = replace(member, receiver=receiver)
        is_property = member.marks & {"property", "cached_property"}
        return self.call(method, [], {}, site) if is_property else method

    def call(self, callee: Any, arguments: list[Any], named: dict[str, Any], site: Unknown) -> Any:
        self.step()
        match callee:
            case Either():
                with self.doubting():
                    usable = [each for each in callee.options if each is not None]
                    return either([self.call(each, arguments, named, site) for each in usable])
            case Function():
                return self._call_function(callee, arguments, named, site)
            case Class():
                return self._instantiate(callee, arguments, named, site)
            case External("super.__init__", Object() as instance):
                instance.arguments = arguments
                self._fill(instance, named)
                return None
            case External():
                return library.call(self, callee, arguments, named, site)
            case Object(origin="functools.partial", arguments=[function, *first]):
                return self.call(function, first + arguments, callee.fields | named, site)
            case Object(of=None):
                method = External(f"{callee.origin}.__call__"[:300], callee)
                return library.call(self, method, arguments, named, site)
        return site

    def _call_function(
        self, function: Function, arguments: list[Any], named: dict[str, Any], site: Unknown
    ) -> Any:
        node, receiver = function.node, function.receiver
        given = [*arguments, *(v for k, v in named.items() if k != REST)]
        key = (node, receiver, *(each if is_constant(each) else object() for each in given))
        if key in self._remembered:
            return self._remembered[key]
        if node in self._active:
            return site
        self._called.add(node)
        self._uncalled.pop(node, None)
        scope = Scope(function.scope.path, function.scope, function=function)
        self._bind(function, [receiver, *arguments] if receiver else arguments, named, scope)
        self._active.append(node)
        try:
            if "crew" in function.marks and isinstance(receiver, Object) and receiver.of:
                crew_base.gather(self, receiver, receiver.of, site)
            if isinstance(node, ast.Lambda):
                return self.evaluate(node.body, scope)
            if not self.follow(node.body, scope):
                scope.results.append(None)
        finally:
            self._active.pop()
        result = either(scope.results or [site])
        if function.marks & _REMEMBERED:
            self._remembered[key] = result
        return result

    def _bind(
        self, function: Function, arguments: list[Any], named: dict[str, Any], scope: Scope
    ) -> None:
        signature, named = function.node.args, dict(named)
        positional = signature.posonlyargs + signature.args
        defaults = dict(zip(positional[::-1], signature.defaults[::-1], strict=False))
        defaults |= {
            k: v for k, v in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if v
        }
        scope.names |= {k.arg: v for k, v in zip(positional, arguments, strict=False)}
        for parameter in positional[len(arguments) :] + signature.kwonlyargs:
            if parameter.arg in named:
                scope.names[parameter.arg] = named.pop(parameter.arg)
                continue
            found = []
            if parameter in defaults:
                found.append(self.evaluate(defaults[parameter], function.scope))
            if REST in named or not found:
                found.append(Unknown(parameter.arg, self.where(parameter, scope)))
            scope.names[parameter.arg] = either(found)
        if signature.vararg:
            scope.names[signature.vararg.arg] = arguments[len(positional) :] + leaves(
                named.get(REST)
            )
        if signature.kwarg:
            scope.names[signature.kwarg.arg] = named

    def _instantiate(
        self, kind: Class, arguments: list[Any], named: dict[str, Any], site: Unknown
    ) -> Object:
        members = kind.members()
        self.step(len(members))
        instance = Object(kind.origin, site.location, arguments=arguments, of=kind)
        data = {k: v for k, v in members.items() if not isinstance(v, Function)}
        self.make(instance, data if instance.part else {})
        if "__init__" in members:
            self.call(self._bound(members["__init__"], instance, site), arguments, named, site)
        else:
            declared = [each.target for each in kind.node.body if isinstance(each, ast.AnnAssign)]
            by_place = {ast.unparse(k): v for k, v in zip(declared, arguments, strict=False)}
            self._fill(instance, by_place | named)
        if "__post_init__" in members:
            self.call(self._bound(members["__post_init__"], instance, site), [], {}, site)
        if kind.is_crew_base:
            crew_base.load(self, instance, kind)
        return instance

    def make(self, thing: Object, named: dict[str, Any]) -> Object:
        """Gives the object its fields, and remembers it if it is to be reviewed."""
        self._fill(thing, named)
        is_review = thing.origin.startswith("sandpen.") and thing.origin.endswith(
            (".guard", ".check")
        )
        if thing.part or is_review:
            self.made.append(thing)
        return thing

    def _fill(self, thing: Object, named: dict[str, Any]) -> None:
        thing.fields |= named
        if not thing.part:
            return
        config = thing.fields.pop("config", None)
        for key, value in entries(config, thing.location).items():
            if None in options(given := thing.fields.get(key)):
                thing.fields[key] = either([value, *(e for e in options(given) if e is not None)])
        if isinstance(config, Table) and "tools" not in named:
            thing.location = config.location
        if thing.part == "task" and self._active and not thing.fields.get("name"):
            maker = self._active[-1]
            if any(_is_named(each, "task") for each in getattr(maker, "decorator_list", ())):
                thing.fields["name"] = getattr(maker, "name", None)
        for key in _LISTS:
            if isinstance(thing.fields.get(key), list | Object | Unknown):
                thing.fields[key] = items_of(thing.fields[key])


def _is_named(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _origin(value: Any) -> str:
    if isinstance(value, External):
        return value.name
    return value.origin if isinstance(value, Object) else ""
