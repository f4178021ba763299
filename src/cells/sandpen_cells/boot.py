"""Runs the module that the first argument names, importing this package from variables.

So the program needs no file in the sandbox, and a hub starts kernels of its own release.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

PACKAGE = "sandpen_cells"
VARIABLE = "SANDPEN_CELLS_"
# For `python -c`, which puts the working folder first on the path: a random.py there must not
# stand in for the standard library's.
COMMAND = (
    "import sys; sys.path = [*filter(None, sys.path)]; "
    f"import os; exec(os.environ['{VARIABLE}boot'])"
)


class _Importer:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != PACKAGE:
            return None
        return ModuleSpec(name, self, is_package=name == PACKAGE)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if name := module.__name__.partition(".")[2]:
            source = os.environ[VARIABLE + name]
            exec(compile(source, f"<{module.__name__}>", "exec"), vars(module))


if __name__ == "__main__":
    sys.meta_path.insert(0, _Importer())
    import_module(f"{PACKAGE}.{sys.argv[1]}").main()
