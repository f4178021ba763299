"""These programs run in an environment of their own, which has E2B's SDKs."""

import os
import ssl
import time
from contextlib import contextmanager

import httpx

from e2b import Sandbox
from sandpen import Client

native = Client()


def minimal(**options):
    return Sandbox.create("minimal", **options)


def unique(prefix):
    return f"{prefix}{os.urandom(4).hex()}"


@contextmanager
def fails(words, kind=Exception):
    try:
        yield
    except kind as error:
        assert words in str(error), repr(error)
    else:
        raise RuntimeError(f"nothing failed with {words!r}")


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def visit(host, **options):
    key = {"Authorization": f"Bearer {os.environ['SANDPEN_API_KEY']}"}
    authority = httpx.get(f"{os.environ['SANDPEN_URL']}/v1/previews/authority", headers=key)
    trust = ssl.create_default_context(cadata=authority.json()["certificate"])
    return httpx.get(f"https://{host}", verify=trust, **options)


ECHO_SERVER = """
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(bytes(self.headers))
server = http.server.HTTPServer(("", 8000), Handler)
print("ready", flush=True)
server.serve_forever()
"""


def serve_headers(sbx):
    """Port 8000 then answers with the headers that it was sent."""
    sbx.files.write("echo.py", ECHO_SERVER)
    handle = sbx.commands.run("python3 echo.py", background=True, timeout=0)
    next(iter(handle))
    handle.disconnect()
