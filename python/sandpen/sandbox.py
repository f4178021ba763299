"""A sandbox: an isolated Linux machine with commands and files."""

from __future__ import annotations

import asyncio
import builtins
from collections.abc import Mapping
from typing import TYPE_CHECKING

from sandpen import _defaults
from sandpen._api import commands, pausing, sandboxes, trust
from sandpen._api import processes as background
from sandpen._async_transport import AsyncTransport
from sandpen._binding import AsyncHandle, Handle, awaitable, awaitable_into, blocking, blocking_into
from sandpen._lease import Renewal
from sandpen._protocol import segment
from sandpen._transport import Transport
from sandpen.errors import SandpenError
from sandpen.files import AsyncFiles, Files
from sandpen.interpreter import AsyncInterpreter, Interpreter
from sandpen.network import AsyncNetwork, Network
from sandpen.previews import AsyncPreviews, Previews
from sandpen.process import AsyncProcess, Process
from sandpen.results import SandboxInfo

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from sandpen.client import AsyncClient, Client


def _sandboxes(source: Handle, copies: list[sandboxes.Found]) -> list[Sandbox]:
    return [Sandbox(source._transport, each) for each in copies]


def _async_sandboxes(source: AsyncHandle, copies: list[sandboxes.Found]) -> list[AsyncSandbox]:
    return [AsyncSandbox(source._transport, each) for each in copies]


class Sandbox(Handle):
    """A sandbox, safe to share between threads. Leaving `with` stops it, unless it is paused."""

    def __init__(self, transport: Transport, found: sandboxes.Found) -> None:
        super().__init__(transport, f"{sandboxes.ROUTE}/{segment(found.info.id)}")
        self.id = found.info.id
        self.name = found.info.name
        self._found = found
        self.files = Files(transport, f"{self._route}/files")
        self.network = Network(transport, f"{self._route}/network")
        self.previews = Previews(transport, f"{self._route}/previews")
        self.interpreter = Interpreter(transport, self._route)
        self._renewal = Renewal(transport.endpoint, self._route) if found.renew else None

    @classmethod
    def create(
        cls, *, client: Client | None = None, **options: Unpack[sandboxes.CreateOptions]
    ) -> Sandbox:
        """Starts a sandbox, with the options of `Client.sandboxes.create`.

        Without `timeout_seconds` its lease is 30 minutes, renewed while its `with` block is open.
        """
        transport = client._transport if client else _defaults.transport()
        return cls(transport, transport.run(sandboxes.create(sandboxes.ROUTE, **options)))

    @classmethod
    def connect(cls, id_or_name: str, *, client: Client | None = None) -> Sandbox:
        """Finds a sandbox by its id, or by its name if it has not stopped."""
        transport = client._transport if client else _defaults.transport()
        return cls(transport, transport.run(sandboxes.connect(sandboxes.ROUTE, id_or_name)))

    @staticmethod
    def list(
        *,
        state: str = "live",
        labels: Mapping[str, str] | None = None,
        limit: int | None = None,
        client: Client | None = None,
    ) -> builtins.list[SandboxInfo]:
        """The sandboxes that have all of `labels`, newest first. `state`: live, stopped or all."""
        transport = client._transport if client else _defaults.transport()
        flow = sandboxes.list_sandboxes(sandboxes.ROUTE, state=state, labels=labels, limit=limit)
        return transport.run(flow)

    info = blocking(sandboxes.info)
    extend = blocking(sandboxes.extend)
    pause = blocking(pausing.pause)
    wake = blocking(pausing.wake)
    fork = blocking_into(pausing.fork, _sandboxes)
    snapshot = blocking(pausing.take_snapshot)
    distrust = blocking(trust.distrust)
    exec = blocking(commands.execute)
    commands = blocking(commands.history)
    spawn = blocking_into(background.spawn, Process)
    processes = blocking_into(
        background.running, lambda sandbox, records: [Process(sandbox, each) for each in records]
    )

    def stop(self) -> SandboxInfo:
        """Ends every process and destroys the disk. Stopping again does no harm."""
        return self._stop(unless_paused=False)

    def _stop(self, *, unless_paused: bool) -> SandboxInfo:
        if self._renewal:
            self._renewal.cancel()
        return self._transport.run(sandboxes.stop(self._route, unless_paused=unless_paused))

    def __enter__(self) -> Sandbox:
        if self._renewal:
            self._renewal.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            self._stop(unless_paused=True)
        except SandpenError:
            # The block's own error says more, and the lease will reclaim the sandbox.
            if kind is None:
                raise

    def __repr__(self) -> str:
        return f"<Sandbox {self.id}>"


class AsyncSandbox(AsyncHandle):
    """`Sandbox` for asyncio. Leaving its `async with` block stops it."""

    def __init__(self, transport: AsyncTransport, found: sandboxes.Found) -> None:
        super().__init__(transport, f"{sandboxes.ROUTE}/{segment(found.info.id)}")
        self.id = found.info.id
        self.name = found.info.name
        self.files = AsyncFiles(transport, f"{self._route}/files")
        self.network = AsyncNetwork(transport, f"{self._route}/network")
        self.previews = AsyncPreviews(transport, f"{self._route}/previews")
        self.interpreter = AsyncInterpreter(transport, self._route)
        self._renewal = Renewal(transport.endpoint, self._route) if found.renew else None

    @classmethod
    async def create(
        cls, *, client: AsyncClient | None = None, **options: Unpack[sandboxes.CreateOptions]
    ) -> AsyncSandbox:
        """See `Sandbox.create`."""
        transport = client._transport if client else _defaults.async_transport()
        return cls(transport, await transport.run(sandboxes.create(sandboxes.ROUTE, **options)))

    @classmethod
    async def connect(cls, id_or_name: str, *, client: AsyncClient | None = None) -> AsyncSandbox:
        """See `Sandbox.connect`."""
        transport = client._transport if client else _defaults.async_transport()
        return cls(transport, await transport.run(sandboxes.connect(sandboxes.ROUTE, id_or_name)))

    @staticmethod
    async def list(
        *,
        state: str = "live",
        labels: Mapping[str, str] | None = None,
        limit: int | None = None,
        client: AsyncClient | None = None,
    ) -> builtins.list[SandboxInfo]:
        """See `Sandbox.list`."""
        transport = client._transport if client else _defaults.async_transport()
        flow = sandboxes.list_sandboxes(sandboxes.ROUTE, state=state, labels=labels, limit=limit)
        return await transport.run(flow)

    info = awaitable(sandboxes.info)
    extend = awaitable(sandboxes.extend)
    pause = awaitable(pausing.pause)
    wake = awaitable(pausing.wake)
    fork = awaitable_into(pausing.fork, _async_sandboxes)
    snapshot = awaitable(pausing.take_snapshot)
    distrust = awaitable(trust.distrust)
    exec = awaitable(commands.execute)
    commands = awaitable(commands.history)
    spawn = awaitable_into(background.spawn, AsyncProcess)
    processes = awaitable_into(
        background.running,
        lambda sandbox, records: [AsyncProcess(sandbox, each) for each in records],
    )

    async def stop(self) -> SandboxInfo:
        """See `Sandbox.stop`."""
        return await self._stop(unless_paused=False)

    async def _stop(self, *, unless_paused: bool) -> SandboxInfo:
        if self._renewal:
            self._renewal.cancel()
        return await self._transport.run(sandboxes.stop(self._route, unless_paused=unless_paused))

    async def __aenter__(self) -> AsyncSandbox:
        if self._renewal:
            self._renewal.start()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            await asyncio.shield(self._stop(unless_paused=True))
        except SandpenError:
            if kind is None:
                raise

    def __repr__(self) -> str:
        return f"<AsyncSandbox {self.id}>"
