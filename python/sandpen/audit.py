"""`client.audit`."""

from __future__ import annotations

from sandpen._actor import acting_as
from sandpen._api import audit
from sandpen._binding import AsyncHandle, Handle, async_streaming, awaitable, blocking, streaming

__all__ = ["AsyncAudit", "Audit", "acting_as"]


class Audit(Handle):
    """`client.audit`. A full key reads its project's records, and only an owner verifies."""

    search = blocking(audit.search)
    content = blocking(audit.content)
    follow = streaming(audit.follow)
    export = blocking(audit.export)
    verify = blocking(audit.verify)
    stats = blocking(audit.stats)


class AsyncAudit(AsyncHandle):
    """`client.audit` of an `AsyncClient`."""

    search = awaitable(audit.search)
    content = awaitable(audit.content)
    follow = async_streaming(audit.follow)
    export = awaitable(audit.export)
    verify = awaitable(audit.verify)
    stats = awaitable(audit.stats)
