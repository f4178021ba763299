"""A sandbox as plain functions, for any agent framework that builds tools from signatures."""

import inspect
import os
from collections.abc import Callable
from functools import wraps

from sandpen.sandbox import Sandbox
from sandpen.tools._budget import MAX_CALLS, MAX_REPEATS, Budget
from sandpen.tools._toolbox import Toolbox, check_prefix, check_sandbox

__all__ = ["sandbox_tools"]

# A function cannot tell where its call stood in the model's reply.
_NO_ORDER = "Calls sent together may run in any order."


def sandbox_tools(
    sbx: Sandbox,
    *,
    prefix: str = "sandbox",
    python: bool = False,
    download_to: str | os.PathLike[str] | None = None,
    max_calls: int | None = MAX_CALLS,
    max_repeats: int | None = MAX_REPEATS,
) -> list[Callable[..., str]]:
    """`PREFIX_exec`, `PREFIX_read_file`, `PREFIX_write_file` and `PREFIX_list_files`.

    `python=True` adds `PREFIX_run_python`, which keeps its variables and saves charts as files.

    They return bounded text and never raise. The tools take turns, so give each agent a set of its
    own, also when the agents share a sandbox. With `download_to`, what the agent saves in
    /workspace/outputs is copied to `outputs` in that folder.

    After `max_calls` calls, or the same failure `max_repeats` times in a row, they run no more code
    and tell the agent to report. None is no limit.
    """
    check_sandbox(sbx)
    check_prefix(prefix)
    toolbox = Toolbox(lambda: sbx, download_to, Budget(max_calls, max_repeats))
    methods: list[Callable[..., str]] = [
        toolbox.exec,
        toolbox.read_file,
        toolbox.write_file,
        toolbox.list_files,
        *([toolbox.run_python] if python else []),
    ]
    return [_function(method, prefix, toolbox.describe(method, _NO_ORDER)) for method in methods]


def _function(method: Callable[..., str], prefix: str, description: str) -> Callable[..., str]:
    signature = inspect.signature(method)

    @wraps(method)
    def function(*args: object, **kwargs: object) -> str:
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            return f"Error: {error!s:.200}. The arguments are {', '.join(signature.parameters)}."
        return method(*args, **kwargs)

    function.__name__ = function.__qualname__ = f"{prefix}_{method.__name__}"
    function.__doc__ = description
    return function
