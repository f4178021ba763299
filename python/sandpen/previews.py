"""`sbx.previews`: private HTTPS addresses for the servers in a sandbox."""

from sandpen._api import previews
from sandpen._binding import AsyncHandle, Handle, awaitable, blocking


class Previews(Handle):
    """A token is shown once, by `create` or `rotate`."""

    create = blocking(previews.create)
    list = blocking(previews.list_previews)
    rotate = blocking(previews.rotate)
    delete = blocking(previews.delete)


class AsyncPreviews(AsyncHandle):
    """A token is shown once, by `create` or `rotate`."""

    create = awaitable(previews.create)
    list = awaitable(previews.list_previews)
    rotate = awaitable(previews.rotate)
    delete = awaitable(previews.delete)
