"""`sbx.interpreter`: notebook cells."""

from sandpen._api import cells
from sandpen._binding import AsyncHandle, Handle, awaitable, blocking


class Interpreter(Handle):
    """Python that keeps its variables. A cell that names no context runs in `default`."""

    run = blocking(cells.run)
    create_context = blocking(cells.create_context)
    contexts = blocking(cells.contexts)
    restart = blocking(cells.restart)
    interrupt = blocking(cells.interrupt)
    remove_context = blocking(cells.remove_context)


class AsyncInterpreter(AsyncHandle):
    """Python that keeps its variables. A cell that names no context runs in `default`."""

    run = awaitable(cells.run)
    create_context = awaitable(cells.create_context)
    contexts = awaitable(cells.contexts)
    restart = awaitable(cells.restart)
    interrupt = awaitable(cells.interrupt)
    remove_context = awaitable(cells.remove_context)
