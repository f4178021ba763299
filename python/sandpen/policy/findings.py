"""What a review says."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from sandpen._text import printable
from sandpen.policy.model import Location

Severity = Literal["violation", "warning"]


@dataclass(frozen=True)
class Finding:
    """One problem. `rule` is stable, and each of `paths` shows a way that leads to it."""

    rule: str
    severity: Severity
    message: str
    fix: str
    paths: tuple[str, ...] = ()
    location: Location | None = None

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        head = f"{place}{self.severity}: {self.message} [{self.rule}]"
        return printable("\n    ".join([head, *self.paths, f"Fix: {self.fix}"]))


@dataclass(frozen=True)
class Report:
    """All the findings about a crew."""

    findings: tuple[Finding, ...]

    @property
    def violations(self) -> list[Finding]:
        """What the guard refuses a crew for."""
        return [each for each in self.findings if each.severity == "violation"]

    @property
    def warnings(self) -> list[Finding]:
        """What deserves a look."""
        return [each for each in self.findings if each.severity == "warning"]

    @property
    def ok(self) -> bool:
        """Whether there is no violation."""
        return not self.violations

    def __bool__(self) -> bool:
        """The same as `ok`, so that `assert check(crew)` means what it seems to."""
        return self.ok

    def __str__(self) -> str:
        return "\n".join(map(str, self.violations + self.warnings)) or "No findings."
