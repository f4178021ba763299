"""What the test hosts of `internet.py` serve."""

import base64
import gzip
import hashlib
import json
import os
import select
import socket
import socketserver
import subprocess
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

ENCODERS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": bytes}
WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Echo(socketserver.BaseRequestHandler):
    """Speaks first, as ssh does, then repeats what it hears, and has the last word."""

    def handle(self):
        self.request.sendall(b"hello\n")
        while data := self.request.recv(1 << 16):
            self.request.sendall(data)
        self.request.sendall(b"bye\n")


class Site(BaseHTTPRequestHandler):
    """`/NAME/…` is answered by `serve_NAME`, and anything else with "ok"."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    seen = []  # noqa: RUF012 - one record for all the ports
    release = threading.Event()
    git = SimpleNamespace(root=None, login=None)

    def log_message(self, *_):
        pass

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while True:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:-2]
            if size == 0:
                return body

    def do_GET(self):
        self.url, self.body = urlsplit(self.path), self.read_body()
        self.query = {name: values[0] for name, values in parse_qs(self.url.query).items()}
        self.token = self.headers.get("Authorization", "")
        self.seen.append(SimpleNamespace(**vars(self), address=self.request.getsockname()[0]))
        getattr(self, f"serve_{self.url.path.split('/')[1]}", self.serve_)()

    do_POST = do_HEAD = do_GET

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body, status=200, **headers):
        self.begin(status, {"Content-Length": len(body), **headers})
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def serve_(self):
        self.reply(b"ok")

    def serve_zeros(self):
        self.reply(bytes(int(self.query["size"])))

    def serve_redirect(self):
        self.reply(b"", 302, Location=self.query["to"])

    def serve_echo(self):
        """The request comes back in a header and in the body, encoded and cut up as asked."""
        body = json.dumps({"token": self.token, "path": self.path}).encode()
        headers = {"X-Echo": self.token}
        if encoding := self.query.get("encoding"):
            body, headers["Content-Encoding"] = ENCODERS[encoding](body), encoding
        if "drip" not in self.query:
            return self.reply(body, **headers)
        self.begin(200, {**headers, "Transfer-Encoding": "chunked"})
        for i in range(len(body)):
            self.chunk(body[i : i + 1])
            time.sleep(0.001)
        return self.chunk(b"")

    def serve_events(self):
        self.begin(200, {"Transfer-Encoding": "chunked"})
        self.chunk(b"first\n")
        self.release.wait(60)
        self.chunk(b"")

    def serve_socket(self):
        accept = hashlib.sha1(self.headers["Sec-WebSocket-Key"].encode() + WEBSOCKET_GUID).digest()
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
        self.begin(101, {**upgrade, "Sec-WebSocket-Accept": base64.b64encode(accept).decode()})
        message = f"you are {self.token}".encode()
        for piece in (bytes([0x81, len(message)]) + message[:20], message[20:]):
            self.wfile.write(piece)
            time.sleep(0.05)
        self.wfile.write(self.rfile.read(6))
        self.close_connection = True

    def serve_git(self):
        if self.token != "Basic " + base64.b64encode(self.git.login.encode()).decode():
            return self.reply(b"", 401, **{"WWW-Authenticate": 'Basic realm="git"'})
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.git.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "member",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": self.url.path.removeprefix("/git"),
            "QUERY_STRING": self.url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        backend = ["git", "http-backend"]
        head, _, body = subprocess.check_output(backend, env=variables, input=self.body).partition(
            b"\r\n\r\n"
        )
        return self.reply(body, **dict(line.split(": ") for line in head.decode().splitlines()))


class Proxy(Site):
    """A company's proxy that wants a password. Every name leads to its own machine."""

    login = "Basic " + base64.b64encode(b"worker:p@ss-word").decode()
    outside = None
    tunnels = []  # noqa: RUF012

    def do_GET(self):
        """Like some error pages, the answer quotes the request."""
        given = self.headers.get("Proxy-Authorization")
        self.reply(f"{self.path} {given}".encode(), 200 if given == self.login else 407)

    def do_CONNECT(self):
        self.tunnels.append(self.path)
        if self.headers.get("Proxy-Authorization") != self.login:
            return self.reply(b"", 407)
        port = int(self.path.rpartition(":")[2])
        with self.outside.call(socket.create_connection, ("127.0.0.1", port)) as origin:
            self.begin(200, {})
            self.close_connection = True
            while True:
                source = select.select([origin, self.request], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return None
                (self.request if source is origin else origin).sendall(data)
