"""Runs in a sandbox: a process with everything that is hard to save. Usage: workload.py MEGABYTES

It holds data, a web server, an open SQLite transaction, a file watcher, a connection to itself,
a thread and a deleted file. `GET /NAME?ARGUMENT` calls the function of that name.
"""

import ctypes
import http.server
import os
import select
import socket
import sqlite3
import struct
import sys
import threading
import zlib

data = bytearray(os.urandom(1 << 20)) * int(sys.argv[1])

database = sqlite3.connect("notes.db", isolation_level=None)
database.executescript("CREATE TABLE notes (text); BEGIN IMMEDIATE; INSERT INTO notes VALUES ('a')")

os.mkdir("watched")
libc = ctypes.CDLL(None)
watcher = libc.inotify_init()
libc.inotify_add_watch(watcher, b"watched", 0x100)  # IN_CREATE
libc.inotify_add_watch(watcher, b"/usr/share", 0x100)  # A folder that only the image has.

with socket.create_server(("127.0.0.1", 0)) as listener:
    near = socket.create_connection(listener.getsockname())
    far = listener.accept()[0]
threading.Thread(target=threading.Event().wait).start()

deleted = os.open("deleted", os.O_RDWR | os.O_CREAT)
os.write(deleted, b"still here")
os.unlink("deleted")


def digest(_):
    return zlib.crc32(data)


def scribble(text):
    data[: len(text)] = text.encode()


def commit(text):
    database.execute("INSERT INTO notes VALUES (?)", [text])
    database.execute("COMMIT")


def created(_):
    select.select([watcher], [], [], 20)
    event = os.read(watcher, 4096)
    return event[16 : 16 + struct.unpack_from("I", event, 12)[0]].rstrip(b"\0").decode()


def echo(text):
    near.sendall(text.encode())
    far.sendall(far.recv(99))
    return near.recv(99).decode() + " " + os.pread(deleted, 99, 0).decode()


def entropy(_):
    return os.urandom(8).hex()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name, _, argument = self.path[1:].partition("?")
        self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n{globals()[name](argument)}".encode())


with http.server.HTTPServer(("127.0.0.1", 8000), Handler) as server:
    print("ready", flush=True)
    server.serve_forever()
