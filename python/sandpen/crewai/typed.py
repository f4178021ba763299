"""A developer's own function as a tool that runs in a sandbox."""

import inspect
import json
from collections.abc import Callable
from functools import partial
from typing import Any, overload

from pydantic import PrivateAttr, ValidationError

from sandpen.crewai._typed_source import arguments_of, source_of
from sandpen.crewai.tools import SandboxTool
from sandpen.sandbox import Sandbox
from sandpen.tools import _wording

# The values arrive as data on stdin. No file in the working folder can stand in for a module.
_RUNNER = """
import sys
sys.path[:] = filter(None, sys.path)
import contextlib, json
call, names = json.load(sys.stdin), {"__name__": "typed_tool"}
exec(compile(call["source"], call["name"], "exec"), names)
with contextlib.redirect_stdout(sys.stderr):
    result = names[call["name"]](**call["arguments"])
print(result if isinstance(result, str) else json.dumps(result, default=str, ensure_ascii=False))
"""


class TypedTool(SandboxTool):
    """What `typed_tool` makes."""

    timeout_seconds: int = 300
    _source: str = PrivateAttr()
    _function: str = PrivateAttr()

    def _run(self, /, **arguments: Any) -> str:
        try:
            values = self.args_schema.model_validate(arguments).model_dump()
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()
            )
            return _wording.bounded(f"Error: {'; '.join(faults)}.")
        for name, field in self.args_schema.model_fields.items():
            if values[name] is None and not field.is_required():
                values[name] = field.default
        call = {"source": self._source, "name": self._function, "arguments": values}

        def run(sandbox: Sandbox) -> str:
            result = sandbox.exec(
                ["python3", "-c", _RUNNER],
                stdin=json.dumps(call),
                timeout_seconds=self.timeout_seconds,
                max_output_bytes=_wording.FILE_BYTES,
            )
            if result.exit_code == 0:
                return _wording.plain(result.stdout) + self._toolbox.budget.note(None)
            text = _wording.command(result, self.timeout_seconds)
            return text + self._toolbox.budget.note(text)

        return self._toolbox.attempt(run, runs_code=True)


Function = Callable[..., object]


@overload
def typed_tool(
    sandbox: Sandbox | str | None, function: Function, /, **options: Any
) -> TypedTool: ...
@overload
def typed_tool(
    sandbox: Sandbox | str | None, /, **options: Any
) -> Callable[[Function], TypedTool]: ...
def typed_tool(
    sandbox: Sandbox | str | None, function: Function | None = None, /, **options: Any
) -> TypedTool | Callable[[Function], TypedTool]:
    """A tool that runs `function` in the sandbox. Also a decorator: `@typed_tool(sbx)`.

    The model supplies values, which are checked against the annotations, and never code. The
    function needs a docstring, and must import what it uses inside itself. The options are `name`,
    `timeout_seconds`, `max_calls` and `max_repeats`.
    """
    if callable(sandbox):
        raise TypeError("The sandbox comes first: typed_tool(sbx, function), or @typed_tool(sbx).")
    if function is None:
        return partial(typed_tool, sandbox, **options)
    if unknown := set(options) - {"name", "timeout_seconds", "max_calls", "max_repeats"}:
        raise TypeError(f"typed_tool has no option {min(unknown)}.")
    source = source_of(function)
    if not (description := inspect.getdoc(function)):
        raise TypeError(f"{function.__name__} needs a docstring, which is what the model is told.")
    options.setdefault("name", function.__name__)
    tool = TypedTool(
        sandbox=sandbox, description=description, args_schema=arguments_of(function), **options
    )
    tool._source, tool._function = source, function.__name__
    return tool
