"""A client's images and volumes."""

from __future__ import annotations

from sandpen._api import images, volumes
from sandpen._binding import AsyncHandle, Handle, awaitable, blocking


class Images(Handle):
    """`client.images`."""

    list = blocking(images.list_images)
    build = blocking(images.build)
    pull = blocking(images.pull)
    import_archive = blocking(images.import_archive)
    remove = blocking(images.remove)
    prune = blocking(images.prune)


class AsyncImages(AsyncHandle):
    """`client.images` of an `AsyncClient`."""

    list = awaitable(images.list_images)
    build = awaitable(images.build)
    pull = awaitable(images.pull)
    import_archive = awaitable(images.import_archive)
    remove = awaitable(images.remove)
    prune = awaitable(images.prune)


class Volumes(Handle):
    """`client.volumes`."""

    create = blocking(volumes.create)
    get = blocking(volumes.get)
    list = blocking(volumes.list_volumes)
    remove = blocking(volumes.remove)


class AsyncVolumes(AsyncHandle):
    """`client.volumes` of an `AsyncClient`."""

    create = awaitable(volumes.create)
    get = awaitable(volumes.get)
    list = awaitable(volumes.list_volumes)
    remove = awaitable(volumes.remove)
