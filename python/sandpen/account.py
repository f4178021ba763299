"""Keys, projects and costs, as calls return them. Money is in micro-dollars."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from sandpen.results import _Result


@dataclass(frozen=True)
class Key(_Result):
    """An API key, or a user of the unix socket. Only `keys.create` fills in `secret`."""

    id: str
    name: str
    role: str
    project: str
    state: str
    daily_limit_micros: int | None
    spent_today_micros: int
    reserved_micros: int
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    secret: str | None = field(repr=False)


@dataclass(frozen=True)
class Project(_Result):
    """A project, and the free sandbox hours that it has left."""

    name: str
    free_hours: float


@dataclass(frozen=True)
class UsageRow(_Result):
    """A sum from the ledger. What the report does not group by is None."""

    cost_micros: int
    running_ms: int
    cpu_ms: int
    free_ms: int
    day: str | None
    key_id: str | None
    key_name: str | None
    project: str | None
    sandbox: str | None
    label: str | None


@dataclass(frozen=True)
class UsageReport(_Result):
    """What sandboxes cost from the day `since` to the day `until`, and the present rates."""

    rows: list[UsageRow]
    total: UsageRow
    since: str
    until: str
    vcpu_hour_micros: int
    gib_hour_micros: int

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> UsageReport:
        """Builds the report and its rows from the API's JSON."""
        report = super().from_json(data)
        rows = [UsageRow.from_json(row) for row in data["rows"]]
        return replace(report, rows=rows, total=UsageRow.from_json(data.get("total", {})))
