"""The audit trail and outcomes. The route of each is the API's root."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import IO, TYPE_CHECKING, Any, Literal, TypedDict

from sandpen._protocol import Event, Feed, Flow, Request, pages, segment
from sandpen.results import _convert, _Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class AuditRecord(_Result):
    """One thing that was done or refused. docs/audit.md lists the types and their details."""

    sequence: int
    at: datetime
    type: str
    project: str | None
    key_id: str | None
    sandbox: str | None
    subject: str | None
    agent: str | None
    task: str | None
    outcome: str | None
    detail: Mapping[str, Any]
    previous: str
    hash: str


@dataclass(frozen=True)
class AuditCheck(_Result):
    """The verdict on the chain of hashes. Keep `head` elsewhere, for the next check."""

    intact: bool
    records: int
    head: str | None
    problem: str | None

    def __bool__(self) -> bool:
        return self.intact


@dataclass(frozen=True)
class ImportRise(_Result):
    """An image whose missing-import rate has risen, and the recipe that would add the modules."""

    image: str
    project: str
    runs: int
    missing_imports: int
    rate: float
    earlier_rate: float
    modules: list[Mapping[str, Any]]
    recipe: Mapping[str, Any] | None


@dataclass(frozen=True)
class Stats(_Result):
    """The count of each outcome: in all, and by the start of each hour or day."""

    total: Mapping[str, int]
    buckets: Mapping[datetime, Mapping[str, int]]
    warnings: list[ImportRise]


class Filters(TypedDict, total=False):
    """`type` is whole or ends before its dot. A time may also be an age, such as "15m" or "7d"."""

    sandbox: str | None
    type: str | None
    subject: str | None
    key: str | None
    agent: str | None
    task: str | None
    outcome: str | None
    text: str | None
    since: datetime | date | str | None
    until: datetime | date | str | None


def _query(filters: Filters, **more: object) -> dict[str, object]:
    return {
        name: value.astimezone().isoformat() if isinstance(value, datetime) else value
        for name, value in {**filters, **more}.items()
    }


def _record(event: Event) -> AuditRecord:
    return replace(AuditRecord.from_json(event), at=_convert("_at", event.get("at")))


def search(
    route: str, *, limit: int | None = 100, **filters: Unpack[Filters]
) -> Flow[list[AuditRecord]]:
    """The newest `limit` records that match, newest first."""
    return pages(f"{route}/audit", _query(filters), _record, limit)


def content(route: str, record: AuditRecord | int) -> Flow[Mapping[str, Any]]:
    """What a sealed agent's record keeps encrypted: the message, or a call's input and result."""
    sequence = record.sequence if isinstance(record, AuditRecord) else record
    answer: Event = yield Request("GET", f"{route}/audit/records/{segment(str(sequence))}/content")
    return answer


def follow(route: str, *, after: int = 0, **filters: Unpack[Filters]) -> Feed[AuditRecord]:
    """The records after the sequence `after`, and then new ones as they are written."""

    def decode(event: Event) -> Iterator[AuditRecord]:
        if "sequence" in event:
            yield _record(event)

    query = _query(filters, after=after, follow=True)
    return Feed(Request("GET", f"{route}/audit/export", query), decode)


def export(route: str, file: IO[bytes], *, after: int = 0, **filters: Unpack[Filters]) -> Flow[int]:
    """Writes JSON Lines, oldest first, to a file opened in binary. Gives their number."""
    count = 0

    def sink(chunk: bytes) -> None:
        nonlocal count
        count += chunk.count(b"\n")
        file.write(chunk)

    query = _query(filters, after=after)
    yield Request("GET", f"{route}/audit/export", query, sink=sink, sink_blocks=True)
    return count


def verify(route: str, *, head: str | None = None) -> Flow[AuditCheck]:
    """Checks every record, and that an earlier check's `head` is still among them."""
    request = Request("GET", f"{route}/audit/verify", {"head": head}, patience=None)
    return AuditCheck.from_json((yield request))


def stats(
    route: str,
    *,
    by: Literal["hour", "day"] = "day",
    days: int | None = None,
    image: str | None = None,
) -> Flow[Stats]:
    """How commands and cells have ended: by default for 7 days, or for 1 by the hour."""
    answer = yield Request("GET", f"{route}/stats", {"by": by, "days": days, "image": image})
    return replace(
        Stats.from_json(answer),
        buckets={_convert("_at", each["start"]): each["outcomes"] for each in answer["buckets"]},
        warnings=[ImportRise.from_json(each) for each in answer["warnings"]],
    )
