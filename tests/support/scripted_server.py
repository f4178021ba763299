"""A server on loopback that answers the SDK with whatever a test wants, however wrong."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from sandpen import Client

SANDBOX = {"id": "sbx-0123456789abcdef", "state": "running"}


class Received(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class ScriptedServer(ThreadingHTTPServer):
    """`answer(request)` gives (status, bytes or JSON), or None to hang up without a word."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = lambda request: (200, SANDBOX)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def client(self):
        return Client(self.url, "spn_unused")

    def sandbox(self):
        """A handle whose later calls get `answer`."""
        self.answer = lambda request: (200, SANDBOX)
        sandbox = self.client().sandboxes.connect(SANDBOX["id"])
        self.requests.clear()
        return sandbox

    def handle_error(self, request, client_address):
        """The SDK may rightly hang up in the middle of an answer."""

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Received(self.command, self.path, dict(self.headers), body)
        self.server.requests.append(request)
        if answer := self.server.answer(request):
            status, content = answer
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = respond

    def log_message(self, format, *args):
        pass
