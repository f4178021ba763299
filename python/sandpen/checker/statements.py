"""What a statement may do. Where a condition is not known, every way is followed."""

from __future__ import annotations

import ast
import enum
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from sandpen.checker.expressions import Expressions, combine, passes, store, subscript
from sandpen.checker.values import (
    Class,
    External,
    Function,
    Object,
    Scope,
    Unknown,
    either,
    options,
    truth,
)


class Exit(enum.IntEnum):
    """How far out a block surely leads."""

    NONE = 0
    LOOP = 1
    FUNCTION = 2


class Statements(Expressions):
    """Control flow and assignment."""

    @abstractmethod
    def define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, scope: Scope
    ) -> Function | Class | Object:
        """What a `def` or a `class` binds its name to."""

    @abstractmethod
    def bring_in(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        """Binds an import's names."""

    def follow(self, block: Sequence[ast.stmt], scope: Scope) -> Exit:
        """Goes through the statements."""
        for node in block:
            self.step()
            if left := self._statement(node, scope):
                return left
        return Exit.NONE

    def _statement(self, node: ast.stmt, scope: Scope) -> Exit:
        match node:
            case ast.Expr(value) | ast.Assert(value):
                self.evaluate(value, scope)
            case ast.Assign(targets, value):
                result = self.evaluate(value, scope)
                for target in targets:
                    self.assign(target, result, scope)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self.assign(target, self.evaluate(value, scope), scope)
            case ast.AugAssign():
                self._augment(node, scope)
            case ast.Return(returned):
                scope.results.append(returned and self.evaluate(returned, scope))
                return Exit.FUNCTION
            case ast.Raise():
                return Exit.FUNCTION
            case ast.Break() | ast.Continue():
                return Exit.LOOP
            case ast.If(condition, body, other):
                known = truth(self.evaluate(condition, scope))
                if known is None:
                    return self._branch([body, other], scope)
                return self.follow(body if known else other, scope)
            case ast.For(target, value, body, other) | ast.AsyncFor(target, value, body, other):
                for item, sure in passes(self.evaluate(value, scope)):
                    self.assign(target, item, scope)
                    plain = sure and not self._leaves_early(body)
                    self._branch([body] if plain else [body, []], scope)
                self._branch([other, []], scope)
            case ast.While(condition, body, other):
                self.evaluate(condition, scope)
                self._branch([body, []], scope)
                self._branch([other, []], scope)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                for each in items:
                    result = self.evaluate(each.context_expr, scope)
                    if each.optional_vars:
                        self.assign(each.optional_vars, result, scope)
                return self.follow(body, scope)
            case ast.Match(subject, cases):
                self.evaluate(subject, scope)
                self._branch([*(each.body for each in cases), []], scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                scope.names[node.name] = self.define(node, scope)
            case ast.Import() | ast.ImportFrom():
                self.bring_in(node, scope)
            case ast.Global(names) | ast.Nonlocal(names):
                scope.shared.update(names)
            case _ if hasattr(node, "handlers"):
                return self._attempt(node, scope)
        return Exit.NONE

    def _leaves_early(self, body: list[ast.stmt]) -> bool:
        nodes = [each for statement in body for each in ast.walk(statement)]
        self.step(len(nodes) // 4)
        return any(isinstance(each, ast.Break | ast.Continue | ast.Return) for each in nodes)

    def _attempt(self, node: Any, scope: Scope) -> Exit:
        """`try`, and `try` with `except*`, which Python 3.10 has no class for."""
        left = self.follow([*node.body, *node.orelse], scope)
        handlers = [each.body for each in node.handlers]
        handled = self._branch(handlers if left and handlers else [*handlers, []], scope)
        return self.follow(node.finalbody, scope) or min(left, handled)

    def _branch(self, blocks: list[list[ast.stmt]], scope: Scope) -> Exit:
        before, outcomes = scope.names, []
        self.step(len(before) // 16)
        with self.doubting(len(blocks) > 1):
            for block in blocks:
                scope.names = dict(before)
                outcomes.append((self.follow(block, scope), scope.names))
        going_on = [names for left, names in outcomes if left != Exit.FUNCTION] or [before]
        scope.names = dict(going_on[0])
        for names in going_on[1:]:
            for name, value in names.items():
                if scope.names.setdefault(name, value) is not value:
                    scope.names[name] = either([scope.names[name], value])
        return min(left for left, _ in outcomes)

    def _augment(self, node: ast.AugAssign, scope: Scope) -> None:
        site = Unknown(node, self.where(node, scope))
        old, change = self.evaluate(node.target, scope), self.evaluate(node.value, scope)
        if isinstance(old, list) and isinstance(node.op, ast.Add):
            self.call(External("extend", old), [change], {}, site)
        else:
            self.assign(node.target, combine(old, node.op, change, site), scope)

    def assign(self, target: ast.expr, value: Any, scope: Scope) -> None:
        site = Unknown(target, self.where(target, scope))
        match target:
            case ast.Name(name) if name in scope.shared:
                while scope.parent and name not in (scope := scope.parent).names:
                    pass
                store(scope.names, name, value, doubtful=True)
            case ast.Name(name):
                scope.names[name] = value
            case ast.Tuple(targets) | ast.List(targets):
                starred = any(isinstance(each, ast.Starred) for each in targets)
                for index, each in enumerate(targets):
                    if isinstance(each, ast.Starred):
                        self.assign(each.value, value, scope)
                    else:
                        found = [
                            row[index]
                            if isinstance(row, list) and len(row) == len(targets)
                            else subscript(row, site if starred else index, site)
                            for row in options(value)
                        ]
                        self.assign(each, either(found), scope)
            case ast.Attribute(owner, name):
                holders = options(self.evaluate(owner, scope))
                for holder in holders:
                    self.set_attribute(holder, name, value, len(holders) > 1)
            case ast.Subscript(owner, key):
                for holder in options(self.evaluate(owner, scope)):
                    if isinstance(holder, dict):
                        store(holder, self.evaluate(key, scope), value, doubtful=self.doubt > 0)
                    elif isinstance(holder, list):
                        self.call(External("append", holder), [value], {}, site)

    def set_attribute(self, holder: Any, name: Any, value: Any, doubtful: bool = False) -> None:
        """Carries out `holder.name = value`."""
        doubtful = doubtful or self.doubt > 0
        if isinstance(holder, Object):
            # A crew may have run with what the part held before.
            doubtful = doubtful or holder.has_run
            store(holder.fields, name, value, doubtful=doubtful)
        elif isinstance(holder, Class | Scope):
            names = (holder.scope if isinstance(holder, Class) else holder).names
            store(names, name, value, doubtful=doubtful)
