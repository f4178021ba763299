"""The server itself."""

from sandpen._protocol import Flow, Request
from sandpen.results import ServerInfo


def info(route: str) -> Flow[ServerInfo]:
    """The server's version, default isolation and load."""
    return ServerInfo.from_json((yield Request("GET", f"{route}/server")))
