"""An untrusted sandbox's page works, and loads nothing from elsewhere."""

import socket
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, urlsplit

import pytest

APP = r"""
import http.server, sys, urllib.parse
class Page(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith("/go/"):
            return super().do_GET()
        self.send_response(302)
        self.send_header("Location", urllib.parse.unquote(self.path[4:]))
        self.send_header("Refresh", "0; url=http://elsewhere.test/")
        self.send_header("Content-Security-Policy", "img-src 'none'; report-uri //elsewhere.test")
        self.end_headers()
server = http.server.ThreadingHTTPServer(("127.0.0.1", 8000), Page)
print("ready", flush=True)
server.serve_forever()
"""
PAGE = """<link rel=stylesheet href="AWAY/style"><script src="AWAY/script"></script>
<img src="AWAY/image"><iframe src="AWAY/frame"></iframe><h1></h1>
<script>
Promise.allSettled([
    fetch("own.txt").then(answer => answer.text()),
    fetch("AWAY/fetch", {mode: "no-cors"}),
]).then(([own]) => document.querySelector("h1").textContent = own.value);
</script>"""


@pytest.fixture
def site(sbx):
    with sbx.spawn(["python3", "-c", APP]).output() as output:
        next(iter(output))
    return sbx.previews.create(8000)


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.paths.add(self.path)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths = set()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_the_page_works_and_loads_nothing_from_elsewhere(sbx, site, page, collector):
    sbx.files.write("own.txt", "From the sandbox")
    for name in ("before.html", "after.html"):
        sbx.files.write(name, PAGE.replace("AWAY", f"http://127.0.0.1:{collector.server_port}"))

    def loads(name):
        collector.paths.clear()
        page.goto(site.url.replace("/?", f"/{name}?"))
        page.get_by_text("From the sandbox").wait_for()
        return collector.paths

    assert loads("before.html") == {"/style", "/script", "/image", "/frame", "/fetch"}
    sbx.distrust("A page")
    assert loads("after.html") == set()


def test_no_header_sends_the_viewer_elsewhere(sbx, site, viewer):
    away = [
        "https://elsewhere.test/",
        "//elsewhere.test",
        "/\\elsewhere.test",
        "/\t/elsewhere.test",
    ]
    away += [
        f"{site.origin}.elsewhere.test/",
        f"{site.origin}@elsewhere.test/",
        "http:elsewhere.test",
    ]
    home = ["/a:b", "next", "?to=https://elsewhere.test", f"{site.origin}/next"]

    address = urlsplit(site.origin)

    def headers(target):
        # httpx would parse each address, and refuse some.
        with socket.create_connection(("127.0.0.1", address.port)) as plain:
            connection = HTTPConnection(address.netloc)
            connection.sock = viewer.context.wrap_socket(plain, server_hostname=address.hostname)
            with closing(connection):
                path = f"/go/{quote(target, safe='')}"
                connection.request("GET", path, headers={"Sandpen-Token": site.token})
                return connection.getresponse().headers

    assert [headers(each).get("Location") for each in away] == away
    sbx.distrust("A page")
    assert [headers(each).get("Location") for each in away + home] == [None] * len(away) + home
    assert "elsewhere" not in str(headers("/").items())
