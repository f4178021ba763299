"""A server's snapshots. `Sandbox.snapshot` takes one."""

from sandpen._api import pausing
from sandpen._binding import AsyncHandle, Handle, awaitable, blocking


class Snapshots(Handle):
    """`client.snapshots`."""

    list = blocking(pausing.list_snapshots)
    get = blocking(pausing.get_snapshot)
    delete = blocking(pausing.delete_snapshot)


class AsyncSnapshots(AsyncHandle):
    """`client.snapshots` of an `AsyncClient`."""

    list = awaitable(pausing.list_snapshots)
    get = awaitable(pausing.get_snapshot)
    delete = awaitable(pausing.delete_snapshot)
