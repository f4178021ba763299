"""`sbx.files`: the files in a sandbox."""

from sandpen._api import files
from sandpen._binding import AsyncHandle, Handle, async_streaming, awaitable, blocking, streaming


class Files(Handle):
    """Relative paths are under /workspace, and `~/` is the user's home."""

    read = blocking(files.read)
    read_text = blocking(files.read_text)
    write = blocking(files.write)
    list = blocking(files.list_entries)
    stat = blocking(files.stat)
    exists = blocking(files.exists)
    mkdir = blocking(files.mkdir)
    remove = blocking(files.remove)
    rename = blocking(files.rename)
    upload = blocking(files.upload)
    download = blocking(files.download)
    watch = streaming(files.watch)


class AsyncFiles(AsyncHandle):
    """Relative paths are under /workspace, and `~/` is the user's home."""

    read = awaitable(files.read)
    read_text = awaitable(files.read_text)
    write = awaitable(files.write)
    list = awaitable(files.list_entries)
    stat = awaitable(files.stat)
    exists = awaitable(files.exists)
    mkdir = awaitable(files.mkdir)
    remove = awaitable(files.remove)
    rename = awaitable(files.rename)
    upload = awaitable(files.upload)
    download = awaitable(files.download)
    watch = async_streaming(files.watch)
