"""A developer's function as source that stands alone, and a model of its arguments."""

import ast
import builtins
import inspect
import symtable
import types
import typing
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, create_model

_PLAIN = (str, int, float, bool, type(None))


def source_of(function: Callable[..., object]) -> str:
    """Without decorators, annotations and defaults, which belong to this process."""
    name = getattr(function, "__name__", repr(function))
    try:
        text = inspect.getsource(function)
        # Dedenting would change the strings in it.
        tree = ast.parse(f"if True:\n{text}" if text[0].isspace() else text)
    except (OSError, TypeError, SyntaxError) as error:
        raise TypeError(f"The source of {name} cannot be read. Define it in a file.") from error
    first = tree.body[0]
    node = first.body[0] if isinstance(first, ast.If) else first
    if not isinstance(node, ast.FunctionDef) or not inspect.isfunction(function):
        raise TypeError(f"{name} must be a plain function, written with def.")
    node.decorator_list, node.returns = [], None
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    for argument in node.args.args + node.args.kwonlyargs:
        argument.annotation = None
    source = ast.unparse(node)

    own = set(function.__globals__) | set(function.__code__.co_freevars)
    used = set(_globals(symtable.symtable(source, name, "exec"))) - {node.name}
    if missing := sorted(each for each in used if each in own or not hasattr(builtins, each)):
        raise TypeError(
            f"{name} uses {', '.join(missing)}, which the sandbox will not have. "
            "Import or define everything inside the function."
        )
    return source


def _globals(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (each.get_name() for each in table.get_symbols() if each.is_global())
    for child in table.get_children():
        yield from _globals(child)


def arguments_of(function: Callable[..., object]) -> type[BaseModel]:
    """An argument with a default also takes null, as strict schemas make every one required."""
    hints = typing.get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if not named or name not in hints or not _is_plain(hints[name]):
            raise TypeError(
                f"The argument {name} of {function.__name__} must be a named one, annotated as "
                "str, int, float, bool, a Literal, or a list or union of those."
            )
        required = parameter.default is parameter.empty
        fields[name] = (hints[name], ...) if required else (hints[name] | None, parameter.default)
    config = ConfigDict(extra="forbid", allow_inf_nan=False, protected_namespaces=())
    model: type[BaseModel] = create_model(function.__name__, __config__=config, **fields)
    return model


def _is_plain(hint: object) -> bool:
    """Whether a value is the same after a trip through JSON."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _is_plain(parts[0])
    if origin is Literal:
        return all(type(each) in _PLAIN for each in parts)
    if origin in (list, typing.Union, types.UnionType):
        return all(map(_is_plain, parts))
    return hint in _PLAIN
