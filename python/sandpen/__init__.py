"""Sandpen: a self-hosted sandbox for the code that AI agents write.

with Sandbox.create() as sbx:
    print(sbx.exec("python3 -c 'print(6 * 7)'").stdout)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sandpen._public import *  # noqa: F403
else:
    # The `sandpen` command passes through this package on its way to the binary, so the SDK is
    # loaded when one of its names is first used.
    def __getattr__(name):
        if name == "__all__" or name[:1].isupper():
            public = import_module("sandpen._public")
            if hasattr(public, name):
                return getattr(public, name)
        raise AttributeError(f"module 'sandpen' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__getattr__("__all__")})
