"""`sbx.network` and `client.secrets`."""

from __future__ import annotations

from sandpen._api import network
from sandpen._binding import AsyncHandle, Handle, awaitable, blocking


class Network(Handle):
    """`sbx.network`."""

    get = blocking(network.get_rules)
    set = blocking(network.set_rules)
    connections = blocking(network.connections)


class AsyncNetwork(AsyncHandle):
    """`sbx.network` of an `AsyncSandbox`."""

    get = awaitable(network.get_rules)
    set = awaitable(network.set_rules)
    connections = awaitable(network.connections)


class Secrets(Handle):
    """`client.secrets`."""

    set = blocking(network.set_secret)
    get = blocking(network.get_secret)
    list = blocking(network.list_secrets)
    delete = blocking(network.delete_secret)


class AsyncSecrets(AsyncHandle):
    """`client.secrets` of an `AsyncClient`."""

    set = awaitable(network.set_secret)
    get = awaitable(network.get_secret)
    list = awaitable(network.list_secrets)
    delete = awaitable(network.delete_secret)
