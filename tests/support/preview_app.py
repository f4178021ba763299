"""A web server to run in a sandbox: `python3 preview_app.py ADDRESS PORT`."""

import base64
import hashlib
import json
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def answer(self, body, headers=(), status=200):
        self.send_response(status)
        for header in [*headers, ("Content-Length", len(body))]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def pieces(self):
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            yield self.rfile.read(int(self.headers["Content-Length"] or 0))

    def do_GET(self):
        with open("/tmp/requests.log", "a") as log:
            log.write(f"{self.requestline}\n{self.headers}")
        url = urlsplit(self.path)
        getattr(self, "serve_" + url.path.strip("/"), self.describe)(parse_qsl(url.query))

    do_POST = do_PUT = do_GET

    def describe(self, query):
        digest = hashlib.sha256()
        for piece in self.pieces():
            digest.update(piece)
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = {"target": self.path, "headers": headers, "body": digest.hexdigest()}
        self.answer(json.dumps(seen).encode())

    def serve_headers(self, query):
        self.answer(b"", query)

    def serve_page(self, query):
        self.answer(b"<!doctype html><h1>Inside</h1>", [("Content-Type", "text/html")])

    def serve_worker(self, query):
        self.answer(b"", [("Content-Type", "text/javascript")])

    def serve_file(self, query):
        self.answer(Path(dict(query)["path"]).read_bytes())

    def serve_raw(self, query):
        self.wfile.write(dict(query)["text"].encode())
        self.close_connection = True

    def serve_events(self, query):
        """One line, and a second once /tmp/go exists. It notes a viewer that has left."""
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nfirst\n")
        self.close_connection = True
        self.connection.setblocking(False)
        while not Path("/tmp/go").exists():
            try:
                self.connection.recv(1)
            except BlockingIOError:
                time.sleep(0.05)
            except ConnectionError:
                return Path("/tmp/left").touch()
        self.wfile.write(b"second\n")

    def serve_socket(self, query):
        """Echoes messages of under 126 bytes."""
        key = (self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode()
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "websocket")
        proof = base64.b64encode(hashlib.sha1(key).digest()).decode()
        self.send_header("Sec-WebSocket-Accept", proof)
        self.end_headers()
        self.close_connection = True
        while head := self.rfile.read(6):
            masked = self.rfile.read(head[1] & 127)
            data = bytes(byte ^ head[2 + i % 4] for i, byte in enumerate(masked))
            self.wfile.write(bytes([head[0], len(data)]) + data)
            if head[0] & 15 == 8:
                return


class Server(ThreadingHTTPServer):
    address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
    request_queue_size = 256


server = Server((sys.argv[1], int(sys.argv[2])), Handler)
print("ready", flush=True)
server.serve_forever()
