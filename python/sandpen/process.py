"""Processes that run in a sandbox's background."""

from sandpen._api import processes
from sandpen._binding import AsyncHandle, Handle, async_streaming, awaitable, blocking, streaming
from sandpen._protocol import segment
from sandpen.results import Command


class Process(Handle):
    """A command that `spawn` started or `processes` found."""

    def __init__(self, sandbox: Handle, record: Command) -> None:
        super().__init__(sandbox._transport, f"{sandbox._route}/processes/{segment(record.id)}")
        self.id = record.id
        self.pid = record.pid
        self.command = record.command

    def __repr__(self) -> str:
        return f"<Process {self.id}>"

    info = blocking(processes.info)
    output = streaming(processes.output)
    write = blocking(processes.write)
    wait = blocking(processes.wait)
    kill = blocking(processes.kill)
    resize = blocking(processes.resize)


class AsyncProcess(AsyncHandle):
    """A command that `spawn` started or `processes` found."""

    def __init__(self, sandbox: AsyncHandle, record: Command) -> None:
        super().__init__(sandbox._transport, f"{sandbox._route}/processes/{segment(record.id)}")
        self.id = record.id
        self.pid = record.pid
        self.command = record.command

    def __repr__(self) -> str:
        return f"<AsyncProcess {self.id}>"

    info = awaitable(processes.info)
    output = async_streaming(processes.output)
    write = awaitable(processes.write)
    wait = awaitable(processes.wait)
    kill = awaitable(processes.kill)
    resize = awaitable(processes.resize)
