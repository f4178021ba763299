"""A connection to one server, and the collections that it holds."""

from __future__ import annotations

from sandpen._api import (
    account,
    approvals,
    images,
    network,
    pausing,
    previews,
    sandboxes,
    server,
    trust,
    volumes,
)
from sandpen._async_transport import AsyncTransport
from sandpen._binding import AsyncHandle, Handle, awaitable, awaitable_into, blocking, blocking_into
from sandpen._defaults import IDLE_CONNECTIONS
from sandpen._endpoint import Endpoint, discover
from sandpen._transport import Transport
from sandpen.agents import Agents, Approvals, AsyncAgents, AsyncApprovals, AsyncChannels, Channels
from sandpen.audit import AsyncAudit, Audit
from sandpen.keys import AsyncKeys, AsyncProjects, Keys, Projects
from sandpen.network import AsyncSecrets, Secrets
from sandpen.sandbox import AsyncSandbox, Sandbox
from sandpen.snapshots import AsyncSnapshots, Snapshots
from sandpen.storage import AsyncImages, AsyncVolumes, Images, Volumes


def _sandbox(collection: Handle, found: sandboxes.Found) -> Sandbox:
    return Sandbox(collection._transport, found)


def _async_sandbox(collection: AsyncHandle, found: sandboxes.Found) -> AsyncSandbox:
    return AsyncSandbox(collection._transport, found)


class Sandboxes(Handle):
    """`client.sandboxes`."""

    create = blocking_into(sandboxes.create, _sandbox)
    connect = blocking_into(sandboxes.connect, _sandbox)
    list = blocking(sandboxes.list_sandboxes)
    trust = blocking(trust.trust)


class AsyncSandboxes(AsyncHandle):
    """`client.sandboxes` of an `AsyncClient`."""

    create = awaitable_into(sandboxes.create, _async_sandbox)
    connect = awaitable_into(sandboxes.connect, _async_sandbox)
    list = awaitable(sandboxes.list_sandboxes)
    trust = awaitable(trust.trust)


class Client(Handle):
    """A server: the one at `url`, else at SANDPEN_URL, else the saved login's, else this machine's.

    Nothing is contacted or started until the first call. Threads can share a client.
    """

    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        super().__init__(Transport(Endpoint(discover(url, api_key)), IDLE_CONNECTIONS), "/v1")
        self.url = self._transport.endpoint.url
        self.sandboxes = Sandboxes(self._transport, sandboxes.ROUTE)
        self.snapshots = Snapshots(self._transport, pausing.SNAPSHOTS_ROUTE)
        self.images = Images(self._transport, images.ROUTE)
        self.volumes = Volumes(self._transport, volumes.ROUTE)
        self.audit = Audit(self._transport, self._route)
        self.keys = Keys(self._transport, self._route)
        self.projects = Projects(self._transport, self._route)
        self.secrets = Secrets(self._transport, network.SECRETS_ROUTE)
        self.agents = Agents(self._transport, self._route)
        self.channels = Channels(self._transport, self._route)
        self.approvals = Approvals(self._transport, approvals.ROUTE)

    info = blocking(server.info)
    usage = blocking(account.usage)
    preview_authority = blocking(previews.authority)

    def close(self) -> None:
        """Closes the idle connections. Sandboxes run on."""
        self._transport.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(AsyncHandle):
    """`Client` for asyncio. It belongs to one event loop."""

    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        super().__init__(AsyncTransport(Endpoint(discover(url, api_key)), IDLE_CONNECTIONS), "/v1")
        self.url = self._transport.endpoint.url
        self.sandboxes = AsyncSandboxes(self._transport, sandboxes.ROUTE)
        self.snapshots = AsyncSnapshots(self._transport, pausing.SNAPSHOTS_ROUTE)
        self.images = AsyncImages(self._transport, images.ROUTE)
        self.volumes = AsyncVolumes(self._transport, volumes.ROUTE)
        self.audit = AsyncAudit(self._transport, self._route)
        self.keys = AsyncKeys(self._transport, self._route)
        self.projects = AsyncProjects(self._transport, self._route)
        self.secrets = AsyncSecrets(self._transport, network.SECRETS_ROUTE)
        self.agents = AsyncAgents(self._transport, self._route)
        self.channels = AsyncChannels(self._transport, self._route)
        self.approvals = AsyncApprovals(self._transport, approvals.ROUTE)

    info = awaitable(server.info)
    usage = awaitable(account.usage)
    preview_authority = awaitable(previews.authority)

    async def close(self) -> None:
        """Closes the idle connections. Sandboxes run on."""
        await self._transport.close()

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
