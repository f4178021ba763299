"""Stand-in values as the policy's tools and sandboxes."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from typing import Any

from sandpen import policy
from sandpen.checker.values import (
    REST,
    External,
    Function,
    Object,
    entries,
    is_constant,
    leaves,
    opaque,
    options,
    truth,
)
from sandpen.policy import Finding, Kind, Location, classify

_RUNS_CODE = re.compile(r"exec|eval|os\.(system|popen)|subprocess\.(run|call|check_\w+|Popen)")
_NAMED_FOR_CODE = re.compile(r"REPL|Shell|Terminal|Bash|CodeInterpreter")


class Tools:
    """`doubt` is told of what cannot be worked out, with what it is wanted as."""

    def __init__(self, doubt: Callable[[Any, Location, str], None]) -> None:
        self.findings: list[Finding] = []
        self.suspects: dict[policy.Tool, str] = {}
        """The unknown tools that look as if they execute, and why."""
        self._doubt = doubt
        self._sandboxes: dict[Any, policy.Sandbox] = {}

    def all(self, value: Any, where: Location) -> list[policy.Tool]:
        """Every tool that the value may hold."""
        return [self._tool(each, where) for each in leaves(value)]

    def _tool(self, value: Any, where: Location) -> policy.Tool:
        if isinstance(value, External):
            owner = value.owner if isinstance(value.owner, Object) else Object("", where)
            value = Object(value.name, owner.location, owner.fields, owner.arguments)
        if isinstance(value, Function):
            value = Object(
                "tool", where, {"name": getattr(value.node, "name", None), "func": value}
            )
        if not isinstance(value, Object):
            self._doubt(value, where, "a tool, so it counts as outside text")
            return policy.Tool(str(opaque(value, where)), location=where)
        path = value.origin.split(".")
        known = next((each for each in path if classify(each) is not None), None)
        kind = classify(known) if known else None
        is_ours = path[0] == "sandpen"
        if kind == Kind.NEUTRAL and (value.of or not (is_ours or path[0].startswith("crewai"))):
            kind = None
        own_class = value.of.node.name if value.of else known or path[-1]
        fields = (value.of.members() if value.of else {}) | value.fields
        name = fields.get("name") if isinstance(fields.get("name"), str) else own_class
        if kind is None and not value.of and "func" not in fields:
            self._doubt(value, where, "a tool, so it counts as outside text")
        tool = policy.Tool(
            str(name),
            kind,
            own_class,
            self._sandbox(value) if is_ours and known else None,
            cacheable=known == "sandbox_tools" or (not is_ours and not _never_caches(fields)),
            unsafe_mode=truth(fields.get("unsafe_mode")) is not False,
            location=value.location,
        )
        if kind is None and (sign := _sign_of_execution(own_class, fields)):
            self.suspects[tool] = sign
        return tool

    def _sandbox(self, tool: Object) -> policy.Sandbox:
        given = tool.argument(0, "sandbox") or tool.fields.get("sbx")
        found = leaves(given)
        while (
            len(found) == 1 and isinstance(found[0], Object) and found[0].origin.endswith(".fork")
        ):
            found = leaves(found[0].owner)
        key = tuple(each if is_constant(each) else id(each) for each in found)
        if key not in self._sandboxes:
            self._sandboxes[key] = self._new_sandbox(found, tool.location)
        return self._sandboxes[key]

    def _new_sandbox(self, candidates: list[Any], where: Location) -> policy.Sandbox:
        """The worst of each candidate."""
        env, volumes, allow = [], [], []
        internet, reconnected = not candidates, False
        for each in candidates:
            ours = isinstance(each, Object) and each.origin.startswith("sandpen.")
            if isinstance(each, str) or (ours and each.origin.endswith((".connect", ".get"))):
                reconnected = True
            elif ours and each.origin.endswith((".create", ".default_sandbox")):
                where = each.location
                if REST in each.fields:
                    self._doubt(each.fields[REST], where, "the sandbox's settings")
                env += self._variables(each)
                volumes += _writable(each.fields.get("volumes"), where)
                network = entries(each.fields.get("network"), where)
                if REST in network:
                    self._doubt(network[REST], where, "the sandbox's network")
                internet |= truth(network.get("internet", True)) is not False
                hosts = network.get("allow")
                allow += [h if type(h) is str else "*" for h in leaves(hosts)]
                allow += ["*"] if None in options(hosts) else []
            else:
                self._doubt(each, where, "the sandbox, so its settings were not checked")
        name = "the sandbox" if candidates else "the default sandbox"
        return policy.Sandbox(
            name, env, internet, allow if candidates else None, volumes, reconnected, where
        )

    def _variables(self, created: Object) -> list[str]:
        where = created.location
        env = entries(created.fields.get("env"), where)
        names = [each for each in env if isinstance(each, str)]
        for each in leaves(env.pop(REST, None)):
            if str(each) == "os.environ":
                message = "the whole environment, with any model key, is passed into the sandbox"
                fix = "Pass only the variables that the code needs."
                self.findings.append(Finding("model-key", "violation", message, fix, (), where))
            else:
                self._doubt(each, where, "the sandbox's variables")
        for each in leaves(list(env.values())):
            if isinstance(each, Object) and each.origin == "os.getenv":
                names += [name for name in leaves(each.argument(0, "key")) if isinstance(name, str)]
        return names


def _writable(volumes: Any, where: Location) -> list[str]:
    found = []
    for each in leaves(volumes):
        mount = entries(each, where)
        if mount.get("mode") != "ro":
            name = mount.get("volume")
            found.append(name if isinstance(name, str) else "{...}")
    return found


def _never_caches(fields: dict[str, Any]) -> bool:
    function = fields.get("cache_function")
    if not isinstance(function, Function):
        return False
    body = function.node.body
    results = (
        [body]
        if isinstance(body, ast.expr)
        else [e.value for e in ast.walk(function.node) if isinstance(e, ast.Return)]
    )
    return all(isinstance(each, ast.Constant) and not each.value for each in results)


def _sign_of_execution(class_name: str, fields: dict[str, Any]) -> str | None:
    for function in (each for each in fields.values() if isinstance(each, Function)):
        for node in ast.walk(function.node):
            if isinstance(node, ast.Call) and _RUNS_CODE.fullmatch(name := ast.unparse(node.func)):
                return f"it calls {name}"
    return f"it is a {class_name}" if _NAMED_FOR_CODE.search(class_name) else None
