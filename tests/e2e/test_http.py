"""Malformed, slow, oversized and pipelined requests, over raw sockets to a real server."""

import json
import select
import socket
import time
from contextlib import ExitStack
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest

from support.server import PATIENCE_SECONDS


class Connection:
    def __init__(self, server):
        address = urlsplit(server.url)
        self.socket = socket.create_connection((address.hostname, address.port), PATIENCE_SECONDS)
        self.reader = self.socket.makefile("rb", buffering=0)
        self.key = server.api_key

    def head(self, line, *fields):
        lines = [
            f"{line} HTTP/1.1",
            "Host: localhost",
            f"Authorization: Bearer {self.key}",
            *fields,
        ]
        return ("\r\n".join(lines) + "\r\n\r\n").encode()

    def send(self, data):
        self.socket.sendall(data)

    def makefile(self, mode):
        """For HTTPResponse, which must not read ahead into the next response."""
        return _Unclosable(self.reader)

    def answer(self):
        response = HTTPResponse(self)
        response.begin()
        return response.status, json.loads(response.read())

    def refusal(self):
        """The status and message of an error, after which the server must close."""
        status, body = self.answer()
        assert self.reader.read(1) == b""
        return status, body["error"]["message"]

    def close(self):
        self.reader.close()
        self.socket.close()


class _Unclosable:
    def __init__(self, reader):
        self.read, self.readline, self.flush = reader.read, reader.readline, reader.flush

    def close(self):
        pass


@pytest.fixture
def connect(server):
    with ExitStack() as connections:

        def open_one():
            connection = Connection(server)
            connections.callback(connection.close)
            return connection

        yield open_one


@pytest.fixture
def http(connect):
    return connect()


def test_pipelined_requests_are_answered_in_order(http):
    body = b'{"unknown": 1}'
    http.send(
        http.head("GET /v1/server")
        + http.head("POST /v1/sandboxes", f"Content-Length: {len(body)}")
        + body
        + http.head("GET /v1/absent")
        + http.head("GET /v1/server") * 200
    )
    assert [http.answer()[0] for _ in range(203)] == [200, 400, 404, *[200] * 200]


def test_a_request_may_arrive_a_byte_at_a_time(http):
    http.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    chunks = b'3;x=y\r\n{"u\r\nb\r\nnknown": 1}\r\n0\r\nTrailer: t\r\n\r\n'
    for byte in http.head("POST /v1/sandboxes", "Transfer-Encoding: chunked") + chunks:
        http.send(bytes([byte]))
        time.sleep(0.001)
    assert "unknown" in http.answer()[1]["error"]["message"]


@pytest.mark.parametrize(
    "fields",
    [
        ["X: folded", " line"],
        ["X: bare\nContent-Length: 0"],
        ["X: bare\rContent-Length: 0"],
        ["X: a\0b"],
        ["Content-Length : 0"],
        ["Content-Length: 0", "Content-Length: 5"],
        ["Content-Length: 5", "Transfer-Encoding: chunked"],
        ["Transfer-Encoding: gzip, chunked"],
        ["Host: second"],
        ["Authorization: Bearer second"],
    ],
    ids=repr,
)
def test_an_ambiguous_request_is_refused_with_all_that_follows(http, fields):
    http.send(http.head("GET /v1/server", *fields) + b"0\r\n\r\n" + http.head("GET /v1/server"))
    assert http.refusal()[0] == 400


@pytest.mark.parametrize(
    "data",
    [
        b"\x16\x03\x01\x02\x00",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        b"GET /v1/server\r\n\r\n",
        b"GET /v1/server HTTP/1.1\n\n",
        b"GET /v1/\xff HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"OPTIONS * HTTP/1.1\r\nHost: localhost\r\n\r\n",
    ],
)
def test_what_is_not_a_plain_request_is_refused(http, data):
    http.send(data)
    assert http.refusal()[0] == 400


def test_a_malformed_chunk_is_refused(http):
    http.send(http.head("POST /v1/sandboxes", "Transfer-Encoding: chunked") + b"2\n{}\n0\n\n")
    assert http.refusal()[0] == 400


@pytest.mark.parametrize(
    ("line", "fields", "limit"),
    [
        ("GET /" + "a" * 70_000, [], "65536"),
        ("GET /v1/server", ["X: " + "a" * 3_000_000], "65536"),
        ("GET /v1/server", ["X: a"] * 100, "100"),
        ("POST /v1/sandboxes", [f"Content-Length: {1 << 40}"], ""),
        ("POST /v1/sandboxes", [f"Content-Length: {1 << 40}", "Expect: 100-continue"], ""),
    ],
    ids=["target", "header", "count", "body", "expected body"],
)
def test_an_oversized_request_is_refused_at_once(http, line, fields, limit):
    http.send(http.head(line, *fields))
    status, message = http.refusal()
    assert status == 413
    assert limit in message


def test_a_client_that_sends_all_of_an_oversized_body_still_reads_the_refusal(http):
    http.send(http.head("POST /v1/sandboxes", "Transfer-Encoding: chunked"))
    for _ in range(48):
        http.send(b"100000\r\n" + b" " * (1 << 20) + b"\r\n")
    assert http.refusal()[0] == 413


def test_the_body_of_a_refused_request_is_not_run_as_a_request(http):
    inner = http.head("GET /v1/server")
    http.key = "spn_wrong"
    http.send(http.head("POST /v1/sandboxes", f"Content-Length: {len(inner)}") + inner)
    assert http.refusal()[0] == 401


def test_deeply_nested_json_does_not_overflow_a_threads_stack(http, sbx):
    for depth in (2040, 100_000):
        body = b'{"command": ' + b"[" * depth + b"]" * depth + b"}"
        fields = [f"Content-Length: {len(body)}", f"Idempotency-Key: {sbx.id}-{depth}"]
        http.send(http.head(f"POST /v1/sandboxes/{sbx.id}/exec", *fields) + body)
        assert http.answer()[0] == 400


def test_an_upload_that_is_cut_short_keeps_the_old_file(http, sbx):
    sbx.files.write("note", "old")
    line = f"PUT /v1/sandboxes/{sbx.id}/files/content?path=note"
    http.send(http.head(line, "Content-Length: 10") + b"new")
    http.socket.shutdown(socket.SHUT_WR)
    assert http.refusal()[0] == 400
    assert sbx.files.read_text("note") == "old"


@pytest.mark.slow
def test_slow_heads_are_cut_off_and_hold_no_one_else_up(connect):
    slow = [connect() for _ in range(200)]
    for each in slow:
        each.send(b"GET /v1/server HTTP/1.1\r\nX: ")
    prompt = connect()
    prompt.send(prompt.head("GET /v1/server"))
    assert prompt.answer()[0] == 200
    assert not select.select([slow[0].socket], [], [], 0)[0]

    for _ in range(PATIENCE_SECONDS):
        if select.select([slow[0].socket], [], [], 0.5)[0]:
            break
        slow[0].send(b"a")
    else:
        pytest.fail("a trickle of bytes kept the connection open")
    for each in slow:
        assert "10 seconds" in each.refusal()[1]
