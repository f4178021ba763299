"""YAML as `yaml.safe_load` reads it, with lines, and refused if its aliases make it huge."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from sandpen.checker.files import MAX_DEPTH, MAX_VALUES, CheckError, Table, place, read_text


class _Loader(yaml.SafeLoader):
    def __init__(self, path: Path) -> None:
        super().__init__(read_text(path))
        self._path = path
        self._depth = 0
        self._count = 0
        self._sizes: dict[yaml.Node | None, int] = {}
        self._key_lines: dict[yaml.Node | None, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        where = place(self._path, self.line + 1)
        if self._depth > MAX_DEPTH:
            raise CheckError(f"{where}: this is nested more than {MAX_DEPTH} deep")
        is_alias, before = self.check_event(yaml.AliasEvent), self._count
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if is_alias and node not in self._sizes:
            raise CheckError(f"{where}: this alias is inside its own anchor")
        self._count += self._sizes[node] if is_alias else 1
        if self._count > MAX_VALUES:
            raise CheckError(f"{where}: more than {MAX_VALUES} values, with aliases written out")
        self._sizes.setdefault(node, self._count - before)
        if isinstance(index, yaml.Node):
            self._key_lines.setdefault(node, index.start_mark.line)
        return node

    def table(self, node: yaml.MappingNode) -> Table:
        table = Table(place(self._path, self._key_lines.get(node, node.start_mark.line) + 1))
        table.update(self.construct_mapping(node, deep=True))
        return table


_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.table)


def load(path: Path) -> Any:
    """The file's value. Raises only CheckError."""
    try:
        return _Loader(path).get_single_data()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise CheckError(f"{place(path, line)}: {cause}") from error
    # PyYAML lets the errors of int(), date() and the like through.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise CheckError(f"{place(path, 1)}: this is not valid YAML: {error}") from error
