"""Ports, domains and certificates."""

import re
import signal
import socket
import ssl
import subprocess
from urllib.parse import urlsplit

import httpx
import pytest
from websockets.exceptions import ConnectionClosedError

from sandpen import Client, UnreachableError
from support.previews import PORT, Viewer, make_certificate, start_app


def tcp_listeners(pid):
    lines = subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
    return [line.split()[3] for line in lines if f"pid={pid}," in line]


def test_the_embedded_server_opens_a_loopback_port_for_its_first_preview(new_home, monkeypatch):
    home = new_home()
    monkeypatch.setenv("SANDPEN_HOME", str(home.path))
    with Client() as client, client.sandboxes.create(image="minimal") as sbx:
        start_app(sbx)
        viewer = Viewer(client.preview_authority())
        assert tcp_listeners(home.pid("server")) == []
        preview = sbx.previews.create(PORT)
        assert tcp_listeners(home.pid("server")) == [f"127.0.0.1:{urlsplit(preview.url).port}"]
        assert viewer.fetch(preview.url).status_code == 200


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_link_outlives_the_server(start_server, ending):
    server = start_server()
    with server.client() as client, client.sandboxes.create(image="minimal") as sbx:
        start_app(sbx)
        preview, viewer = sbx.previews.create(PORT), Viewer(client.preview_authority())
        with viewer.websocket(preview.url.replace("/?", "/socket?")) as open_socket:
            assert server.stop(ending) in (0, -signal.SIGKILL)
            with pytest.raises(ConnectionClosedError):
                open_socket.recv(60)
        server.start()
        assert viewer.fetch(preview.url).status_code == 200


def test_a_port_that_was_taken_meanwhile_is_replaced(start_server):
    server = start_server()
    with server.client() as client, client.sandboxes.create(image="minimal") as sbx:
        before = sbx.previews.create(PORT)
        server.stop()
        with socket.create_server(("127.0.0.1", urlsplit(before.url).port)):
            server.start()
        assert sbx.previews.list()[0].origin != before.origin
        assert "Previews move to another port" in server.log()


def test_a_program_with_no_names_under_localhost_can_use_the_host_header(preview, viewer):
    parts = urlsplit(preview.origin)
    headers = {"Host": parts.netloc, "Sandpen-Token": preview.token}
    for host in ("127.0.0.1", "localhost"):
        url = f"https://{host}:{parts.port}/"
        assert httpx.get(url, headers=headers, verify=viewer.context, trust_env=False).is_success
    plain = httpx.get(f"http://127.0.0.1:{parts.port}/", headers=headers, trust_env=False)
    assert (plain.status_code, "https://" in plain.text) == (400, True)


def test_the_local_authority_is_constrained_to_this_machine(client):
    command = ["openssl", "x509", "-noout", "-ext", "nameConstraints"]
    shown = subprocess.check_output(command, input=client.preview_authority(), text=True)
    assert "critical" in shown
    assert re.findall(r"(?:DNS|IP):[^/\n]*", shown) == [
        "DNS:localhost",
        "IP:127.0.0.0",
        "IP:0:0:0:0:0:0:0:1",
    ]


def test_an_operators_domain_and_certificate(start_server, tmp_path):
    certificate, key = make_certificate(tmp_path, "DNS:*.previews.test")
    flags = ["--preview-addr", "127.0.0.1:0", "--preview-cert", certificate, "--preview-key", key]
    server = start_server(*flags, "--preview-domain", "Previews.test")
    with server.client() as client, client.sandboxes.create(image="minimal") as sbx:
        assert client.preview_authority() is None
        start_app(sbx)
        preview = sbx.previews.create(PORT)
        assert urlsplit(preview.url).hostname == f"{preview.id}.previews.test"
        assert Viewer(certificate.read_text()).fetch(preview.url).status_code == 200

        server.stop()
        server.start("--preview-domain", "*.previews.test:443")
        assert sbx.previews.list()[0].origin == f"https://{preview.id}.previews.test"


def test_the_api_over_tls(start_server, cli, tmp_path, monkeypatch):
    certificate, key = make_certificate(tmp_path, "IP:127.0.0.1")
    both = tmp_path / "saved on Windows.pem"
    both.write_text("\ufeff" + key.read_text() + certificate.read_text(), newline="\r\n")
    server = start_server("--tls-cert", both)
    assert server.url.startswith("https://")
    with pytest.raises(UnreachableError, match="CERTIFICATE_VERIFY_FAILED"):
        server.client().info()
    assert cli("ls", env=server.env).returncode == 125

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    trusting = server.env | {"SSL_CERT_FILE": str(certificate)}
    with server.client() as client, client.sandboxes.create(image="minimal") as sbx:
        data = bytes(range(256)) * 40_000
        sbx.files.write("big", data)
        assert sbx.files.read("big") == data
        assert cli("exec", sbx.id, "cat", input="piped", env=trusting).stdout == "piped"
    assert Client(server.socket_url).info().sandboxes == 0

    plain = httpx.get(server.url.replace("https:", "http:") + "/v1/server", trust_env=False)
    assert "speaks HTTPS" in plain.json()["error"]["message"]


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_tls_1_2_is_the_oldest(client, sbx):
    def shake_hands(version):
        context = ssl.create_default_context(cadata=client.preview_authority())
        context.set_ciphers("ALL:@SECLEVEL=0")
        context.minimum_version = context.maximum_version = version
        plain = socket.create_connection(("127.0.0.1", urlsplit(sbx.previews.create(1).url).port))
        with context.wrap_socket(plain, server_hostname="localhost") as secure:
            return secure.version()

    assert shake_hands(ssl.TLSVersion.TLSv1_2) == "TLSv1.2"
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        shake_hands(ssl.TLSVersion.TLSv1_1)


def test_mistaken_flags_are_named(cli, new_home, tmp_path):
    (tmp_path / "other").mkdir()
    certificate, key = make_certificate(tmp_path, "DNS:*.previews.test")
    _, other_key = make_certificate(tmp_path / "other", "DNS:*.previews.test")
    pair = ["--preview-cert", certificate, "--preview-key", key]
    mistakes = [
        (["--tls-key", key], "needs --tls-cert"),
        (["--tls-cert", tmp_path / "missing"], "No such file"),
        (["--tls-cert", key], "certificate is damaged"),
        (["--tls-cert", certificate], "key is damaged"),
        (["--tls-cert", certificate, "--tls-key", other_key], "does not belong"),
        (["--tls-cert", certificate, "--tls-key", key, "--api-addr", "none"], "no --api-addr"),
        (["--preview-domain", "https://previews.test"], "not a domain"),
        (["--preview-domain", "previews.test"], "needs --preview-cert"),
        (["--preview-domain", "previews.test", *pair], "needs --preview-addr"),
        (["--preview-domain", "other.test", *pair], "not a certificate for *.other.test"),
        (["--dev", "--preview-addr", "192.0.2.1:0"], "--dev does not listen"),
    ]
    home = new_home()
    for flags, cause in mistakes:
        finished = cli(
            "serve", "--home", home.path, "--api-addr", "127.0.0.1:0", *flags, timeout=30
        )
        assert (finished.returncode, cause in finished.stderr) == (125, True), finished.stderr
