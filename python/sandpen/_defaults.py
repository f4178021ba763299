"""The transports of calls that are given no client. They follow the environment as it changes."""

from functools import lru_cache

from sandpen._async_transport import AsyncTransport
from sandpen._endpoint import Address, Endpoint, discover
from sandpen._transport import Transport

IDLE_CONNECTIONS = 16


@lru_cache(maxsize=8)
def _shared(address: Address) -> Transport:
    return Transport(Endpoint(address), IDLE_CONNECTIONS)


def transport() -> Transport:
    """The process-wide transport."""
    return _shared(discover())


def async_transport() -> AsyncTransport:
    """Keeps no idle connection: that would belong to one event loop, and nobody would close it."""
    return AsyncTransport(transport().endpoint, 0)
