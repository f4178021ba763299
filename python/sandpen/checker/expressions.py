"""What an expression may give. Nothing here calls anything that the project names."""

from __future__ import annotations

import ast
import builtins
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sandpen.checker.values import (
    ABSENT,
    MAX_ITEMS,
    REST,
    Either,
    External,
    Function,
    Object,
    Scope,
    Unknown,
    Vague,
    bounded,
    either,
    entries,
    is_constant,
    items_of,
    maybe,
    options,
    truth,
)
from sandpen.policy import Location


class Expressions(ABC):
    """The half of the interpreter that needs no statements."""

    doubt = 0
    """How many conditions of unknown outcome the current code is under."""

    @abstractmethod
    def step(self, cost: int = 1) -> None:
        """Counts work against the limits."""

    @abstractmethod
    def call(self, callee: Any, arguments: list[Any], named: dict[str, Any], site: Unknown) -> Any:
        """What the call gives; `site` if that is not known."""

    @abstractmethod
    def attribute(self, value: Any, name: str, site: Unknown) -> Any:
        """What `value.name` gives; `site` if that is not known."""

    @abstractmethod
    def assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        """Carries out `target = value`."""

    @abstractmethod
    def where(self, node: ast.AST, scope: Scope) -> Location:
        """The node's file and line."""

    @contextmanager
    def doubting(self, doubtful: bool = True) -> Iterator[None]:
        """Within this, a change adds a possibility and takes none away."""
        self.doubt += doubtful
        try:
            yield
        finally:
            self.doubt -= doubtful

    def evaluate(self, node: ast.expr, scope: Scope) -> Any:
        """The expression's value."""
        site = Unknown(node, self.where(node, scope))
        value = self._evaluate(node, scope, site)
        self.step(1 + len(value if isinstance(value, list | dict) else options(value)) // 16)
        return value

    def _evaluate(self, node: ast.expr, scope: Scope, site: Unknown) -> Any:
        match node:
            case ast.Constant(value):
                return value if is_constant(value) else site
            case ast.Name(name):
                return look_up(name, scope, site)
            case ast.Attribute(owner, name):
                return self.attribute(self.evaluate(owner, scope), name, site)
            case ast.Call(ast.Name("super")):
                return External("super", scope.function)
            case ast.Call():
                return self._call(node, scope, site)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return self._items(items, scope)
            case ast.Dict():
                return self._dict(node, scope, site)
            case ast.Subscript(owner, ast.Slice()):
                return [maybe(each) for each in items_of(self.evaluate(owner, scope))]
            case ast.Subscript(owner, key):
                return subscript(self.evaluate(owner, scope), self.evaluate(key, scope), site)
            case ast.BinOp(left, operator, right):
                return combine(
                    self.evaluate(left, scope), operator, self.evaluate(right, scope), site
                )
            case ast.BoolOp():
                return self._short_circuit(node, scope)
            case ast.UnaryOp(ast.Not(), operand):
                known = truth(self.evaluate(operand, scope))
                return site if known is None else not known
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                return -number
            case ast.Compare(left, [test], [right]):
                return _compare(self.evaluate(left, scope), test, self.evaluate(right, scope), site)
            case ast.IfExp(condition, body, other):
                known = truth(self.evaluate(condition, scope))
                taken = [body, other] if known is None else [body if known else other]
                with self.doubting(known is None):
                    return either([self.evaluate(each, scope) for each in taken])
            case ast.JoinedStr(pieces):
                return _join([self.evaluate(each, scope) for each in pieces])
            case ast.FormattedValue(ast.Name(name) | ast.Attribute(_, name) as inner, -1, None):
                piece = self.evaluate(inner, scope)
                return (
                    piece if is_constant(piece) or isinstance(piece, str) else Vague(f"{{{name}}}")
                )
            case ast.FormattedValue(inner, -1, None) | ast.Await(inner):
                return self.evaluate(inner, scope)
            case ast.NamedExpr(target, inner):
                self.assign(target, result := self.evaluate(inner, scope), scope)
                return result
            case ast.Lambda():
                return Function(node, scope)
            case ast.Yield(ast.expr() as inner) | ast.YieldFrom(inner):
                scope.results.append(self.evaluate(inner, scope))
            case (
                ast.ListComp(item, loops) | ast.SetComp(item, loops) | ast.GeneratorExp(item, loops)
            ):
                rows = self._rows(loops, [item], Scope(scope.path, scope))
                return bounded([row[0] if sure else maybe(row[0]) for row, sure in rows])
            case ast.DictComp(key, item, loops):
                table: dict[Any, Any] = {}
                for row, _ in self._rows(loops, [key, item], Scope(scope.path, scope)):
                    store(table, row[0], row[1], doubtful=True)
                return table
            case _:
                for child in ast.iter_child_nodes(node):
                    if isinstance(child, ast.expr):
                        self.evaluate(child, scope)
        return site

    def _call(self, node: ast.Call, scope: Scope, site: Unknown) -> Any:
        callee, arguments = self.evaluate(node.func, scope), self._items(node.args, scope)
        named: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value, scope)
            named |= {keyword.arg: value} if keyword.arg else entries(value, site.location)
        return self.call(callee, arguments, named, site)

    def _items(self, nodes: list[ast.expr], scope: Scope) -> list[Any]:
        items = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += items_of(self.evaluate(node.value, scope))
            else:
                items.append(self.evaluate(node, scope))
            bounded(items)
        return items

    def _dict(self, node: ast.Dict, scope: Scope, site: Unknown) -> dict[Any, Any]:
        table: dict[Any, Any] = {}
        for key, item in zip(node.keys, node.values, strict=True):
            if key is None:
                table |= entries(self.evaluate(item, scope), site.location)
            else:
                store(table, self.evaluate(key, scope), self.evaluate(item, scope), doubtful=False)
        return table

    def _short_circuit(self, node: ast.BoolOp, scope: Scope) -> Any:
        ends_on, found = isinstance(node.op, ast.Or), []
        for operand in node.values[:-1]:
            value = self.evaluate(operand, scope)
            found += [each for each in options(value) if truth(each) in (ends_on, None)]
            if truth(value) is ends_on:
                return either(found)
        return either([*found, self.evaluate(node.values[-1], scope)])

    def _rows(
        self, loops: list[ast.comprehension], outputs: list[ast.expr], scope: Scope
    ) -> Iterator[tuple[list[Any], bool]]:
        if not loops:
            yield [self.evaluate(each, scope) for each in outputs], True
            return
        for item, present in passes(self.evaluate(loops[0].iter, scope)):
            self.assign(loops[0].target, item, scope)
            tests = [truth(self.evaluate(each, scope)) for each in loops[0].ifs]
            if False not in tests:
                for row, sure in self._rows(loops[1:], outputs, scope):
                    yield row, sure and present and all(tests)


def passes(value: Any) -> Iterator[tuple[Any, bool]]:
    """Each item of a loop over the value, and whether it is surely there."""
    for item in items_of(value):
        if isinstance(item, Either):
            yield either(each for each in item.options if each is not ABSENT), False
        else:
            yield item, isinstance(value, list | dict) and not isinstance(item, Unknown)


def look_up(name: str, scope: Scope, site: Unknown) -> Any:
    """A variable's value."""
    while name not in scope.names and scope.parent:
        scope = scope.parent
    if name in scope.names:
        return scope.names[name]
    if name in vars(builtins) and not name.startswith("_"):
        return External(name)
    stars = sorted(scope.stars, key=lambda each: not each.startswith("crewai"))
    return External(f"{stars[0]}.{name}") if stars else site


def store(table: dict[Any, Any], key: Any, value: Any, *, doubtful: bool) -> None:
    """Carries out `table[key] = value`."""
    if not is_constant(key):
        key, doubtful = REST, True
    table[key] = either([table[key], value]) if doubtful and key in table else value


def subscript(value: Any, key: Any, site: Unknown) -> Any:
    """What `value[key]` gives."""
    match value:
        case Either():
            return either(subscript(each, key, site) for each in value.options if each is not None)
        case dict() if is_constant(key):
            return either([value[each] for each in (key, REST) if each in value] or [site])
        case dict():
            return either(list(value.values()) or [site])
        case list():
            exact = not any(
                isinstance(each, Either | Unknown | Object) and not _is_one(each) for each in value
            )
            if exact and type(key) is int and -len(value) <= key < len(value):
                return value[key]
            return either([item for item, _ in passes(value)] or [site])
        case External("os.environ"):
            return Object("os.getenv", site.location, arguments=[key])
        case External(name, str(path)) if name == "parents" and type(key) is int and key < 64:
            return os.path.normpath(os.path.join(path, *[".."] * (key + 1)))
    return value if isinstance(value, Object | External) else site


def _is_one(item: Any) -> bool:
    """Whether a list's item surely takes one place in it. A set of tools may take several."""
    return isinstance(item, Object) and bool(item.part or item.of or item.origin.endswith("Tool"))


def combine(left: Any, operator: ast.operator, right: Any, site: Unknown) -> Any:
    """What a binary operator gives."""
    both = [*options(left), *options(right)]
    match operator:
        case ast.Div() if type(left) is str and type(right) is str:
            return _join([os.path.join(left, right)])
        case ast.Add() if any(isinstance(each, str) for each in both):
            return _join([left, right])
        case ast.BitOr() if any(isinstance(each, dict) for each in both):
            return entries(left, site.location) | entries(right, site.location)
        case ast.Add() | ast.BitOr() if any(isinstance(each, list | Object) for each in both):
            return bounded(items_of(left) + items_of(right))
    return site


def _join(pieces: list[Any]) -> str:
    known = [(is_constant(each) and type(each) is not int) or _is_short(each) for each in pieces]
    text = "".join(
        str(each) if sure or isinstance(each, Vague) else "{...}"
        for each, sure in zip(pieces, known, strict=True)
    )
    return text if all(known) and len(text) <= MAX_ITEMS else Vague(text[:MAX_ITEMS])


def _is_short(number: Any) -> bool:
    return type(number) is int and number.bit_length() < 64


def _compare(left: Any, test: ast.cmpop, right: Any, site: Unknown) -> Any:
    negated = isinstance(test, ast.NotEq | ast.IsNot | ast.NotIn)
    if isinstance(test, ast.Eq | ast.NotEq | ast.Is | ast.IsNot):
        if is_constant(left) and is_constant(right):
            return (left == right) != negated
        if right is None and (isinstance(left, list | dict) or truth(left)):
            return negated
    elif isinstance(test, ast.In | ast.NotIn) and isinstance(right, list):
        return (left in right) != negated if all(map(is_constant, [left, *right])) else site
    return site
