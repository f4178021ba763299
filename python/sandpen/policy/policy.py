"""What a team allows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

from sandpen.policy.model import Kind, Tool

SOURCES = ("knowledge", "memory", "skills")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Tools are declared by their own name or their class's, in any of the three lists."""

    strict: bool = False
    """Refuse execution once outside text has arrived, rather than cut the sandbox off."""
    executors: Sequence[str] | None = None
    """The roles that may execute. None means any one agent."""
    reads: Sequence[str] = ()
    executes: Sequence[str] = ()
    neutral: Sequence[str] = ()
    trusted_sources: Sequence[str] = ()
    """Those of "knowledge", "memory" and "skills" that hold only the team's own text."""
    trusted_hosts: Sequence[str] = ()
    """What a guarded sandbox may reach, as in `network={"allow": ...}`."""
    registries: bool = True
    """Whether it may also reach the package registries."""
    max_iter: int = 100
    """The highest `max_iter` of an agent that executes."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), str):
                hint = f": write [{value!r}]" if "Sequence" in str(field.type) else ""
                raise TypeError(f"The policy's {field.name} cannot be a string{hint}.")
        if unknown := set(self.trusted_sources) - set(SOURCES):
            raise ValueError(
                f"trusted_sources has {min(unknown)!r}. The sources are {', '.join(SOURCES)}."
            )

    def kind_of(self, tool: Tool) -> Kind:
        """What the tool counts as. No declaration takes execution away from a tool."""
        declared = self._declared(tool)
        if declared is None:
            return Kind.READS if tool.kind is None else tool.kind
        return declared | ((tool.kind or Kind.NEUTRAL) & Kind.EXECUTES)

    def knows(self, tool: Tool) -> bool:
        """Whether the catalogue or this policy says what the tool does."""
        return tool.kind is not None or self._declared(tool) is not None

    def _declared(self, tool: Tool) -> Kind | None:
        lists = {Kind.NEUTRAL: self.neutral, Kind.READS: self.reads, Kind.EXECUTES: self.executes}
        found = None
        for kind, names in lists.items():
            if tool.name in names or tool.class_name in names:
                found = kind | (found or Kind.NEUTRAL)
        return found
