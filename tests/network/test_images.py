"""Images that come over the network: from real registries, and from package repositories."""

import base64
import functools
import io
import json
import shutil
import socket
import subprocess
import zipfile
from contextlib import ExitStack
from http.server import SimpleHTTPRequestHandler

import httpx
import pytest

from sandpen import ImageError, InvalidRequestError
from support.archives import OciImage, digest, entry, layered, tar
from support.internet import PUBLIC
from support.server import wait_until

PASSWORD = "open sesame"
LOGINS = "member:$2b$04$mcaA7O1AY9G/x9FKCjwHaexW/XEbShgBAhWFcgmUu17BcqKJ5bm4O\n"
PRIVATE_REGISTRY = "api.example.org:5443"
# Leaves Python and Node, and much less to copy.
SLIM = (
    "rm -rf /usr/{include,libexec,lib/gcc,lib/python3,local/bin/bun} /var/lib/dpkg; "
    "ls -d /usr/share/* /usr/share/nodejs/* | grep -vE 'share/nodejs$|acorn|cjs|undici|minimatch' "
    "| xargs rm -rf"
)


@pytest.fixture(scope="module")
def registry(internet, tmp_path_factory):
    """Pushes to a registry on the server's loopback. Another, outside, serves the same images over
    TLS to those who log in."""
    if not shutil.which("docker-registry"):
        pytest.skip("this needs the docker-registry package")
    folder = tmp_path_factory.mktemp("registry")
    internet.authority.context("api.example.org")
    leaf = str(shutil.copy(internet.folder / "leaf.pem", folder))
    (folder / "logins").write_text(LOGINS)
    guarded = {
        "http": {"addr": f"{PUBLIC}:5443", "tls": {"certificate": leaf, "key": leaf}},
        "auth": {"htpasswd": {"realm": "tests", "path": str(folder / "logins")}},
    }
    storage = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(folder)}}}

    def push(image, repository, tag):
        with httpx.Client(base_url="http://127.0.0.1:5000", trust_env=False) as http:
            image.push(http, repository, tag)

    def is_listening(host, port):
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0

    with ExitStack() as running, (folder / "log").open("w") as log:
        plain = {"http": {"addr": "127.0.0.1:5000"}}
        for namespace, settings in ((internet.host, plain), (internet.outside, guarded)):
            address = settings["http"]["addr"]
            (folder / address).write_text(json.dumps(storage | settings))
            command = ["docker-registry", "serve", folder / address]
            process = namespace.call(subprocess.Popen, command, stdout=log, stderr=log)
            running.enter_context(process)
            running.callback(process.terminate)
            ready = functools.partial(namespace.call, is_listening, *address.split(":"))
            wait_until(ready, "the registry listens")
        internet.host.call(push, layered(), "team/tool", "1")
        yield functools.partial(internet.host.call, push)


def test_an_image_from_a_local_registry_runs(start_server, registry):
    server = start_server(egress={"allow_private": "127.0.0.1:5000"})
    reference = "127.0.0.1:5000/team/tool:1"
    pulled = server.cli("image", "pull", reference, "--insecure", "--isolation", "container")
    assert pulled.stdout == f"{reference}\n", pulled.stderr
    assert "Unpacking the layers" in pulled.stderr
    assert server.cli("run", "--image", reference, "cat", "/etc/motd").stdout == "new"


def test_a_pull_obeys_the_network_rules(client, registry):
    with pytest.raises(ImageError) as raised:
        client.images.pull("localhost:5000/team/tool:1", insecure=True)
    assert "allow_private" in raised.value.hint


def test_a_login_is_used_and_kept_nowhere(server, client, new_sandbox, registry):
    reference = f"{PRIVATE_REGISTRY}/team/tool:1"
    for login in ({}, {"username": "member", "password": "wrong"}):
        with pytest.raises(ImageError, match=r"authentication required|unauthorized"):
            client.images.pull(reference, **login)
    image = client.images.pull(reference, name="private", username="member", password=PASSWORD)
    assert (image.name, image.source) == ("private", reference)
    assert new_sandbox(image="private").exec(["cat", "/etc/motd"]).stdout == "new"
    kept = b"".join(path.read_bytes() for path in server.home.glob("server/sandpen.db*"))
    assert reference.encode() in kept
    for form in (PASSWORD.encode(), base64.b64encode(f"member:{PASSWORD}".encode())):
        assert form not in kept + server.log().encode()


@pytest.mark.parametrize("reference", ["tool:1", "team/tool:1", "team/tool.v2"])
def test_a_password_goes_only_to_a_registry_that_is_named(client, reference):
    with pytest.raises(InvalidRequestError, match="names no registry"):
        client.images.pull(reference, username="member", password=PASSWORD)


def test_a_tag_is_followed_only_when_asked_and_a_digest_never_moves(client, registry):
    def pull(version, **options):
        reference = f"{PRIVATE_REGISTRY}/moving{version}"
        return client.images.pull(reference, username="member", password=PASSWORD, **options)

    old, new = layered(), OciImage(tar(entry("etc/motd", b"tiny")))
    registry(old, "moving", "latest")
    first = pull("")
    registry(new, "moving", "latest")
    assert pull("").id == first.id
    assert pull("", force=True).size_bytes < first.size_bytes
    assert pull(f":latest@{digest(old.manifest)}").size_bytes == first.size_bytes
    with pytest.raises(ImageError, match="manifest unknown"):
        pull(":absent")


@pytest.mark.parametrize("reference", ["docker://a", "--help", "a b", "a;b"])
def test_what_is_no_reference_is_refused(client, reference):
    with pytest.raises(InvalidRequestError, match="does not name an image"):
        client.images.pull(reference, name="never")


def test_a_recipe_pulls_a_base_that_is_not_here(client, registry):
    with pytest.raises(
        ImageError, match=r"The pull failed.*(authentication required|unauthorized)"
    ):
        client.images.build("never", base=f"{PRIVATE_REGISTRY}/team/tool:other", env={})


@pytest.fixture(scope="module")
def repositories(internet, tmp_path_factory):
    """One package each for apt, pip and npm."""
    folder = tmp_path_factory.mktemp("repositories")
    address = "http://api.example.org:8080"

    def put(path, content):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / path

    control = "Package: greet\nVersion: 1\nArchitecture: all\nMaintainer: tests\nDescription: a\n"
    put("deb/DEBIAN/control", control)
    put("deb/usr/bin/greet", "#!/bin/sh\necho apt\n").chmod(0o755)
    subprocess.run(["dpkg-deb", "--build", "deb", "greet.deb"], cwd=folder, check=True)
    deb = (folder / "greet.deb").read_bytes()
    put("Packages", f"{control}Filename: greet.deb\nSize: {len(deb)}\nSHA256: {digest(deb)[7:]}\n")

    wheel, info = io.BytesIO(), "greet-1.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("greet.py", "print('pip')")
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    put("simple/greet/greet-1-py3-none-any.whl", wheel.getvalue())

    package = {"name": "greet", "version": "1.0.0", "bin": {"greet-js": "index.js"}}
    script = entry("package/index.js", b"#!/usr/bin/env node\nconsole.log('npm')", mode=0o755)
    put("greet.tgz", tar(entry("package/package.json", json.dumps(package).encode()), script))
    versions = {"1.0.0": package | {"dist": {"tarball": f"{address}/greet.tgz"}}}
    put("npm/greet", json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": versions}))

    internet.listen(8080, functools.partial(SimpleHTTPRequestHandler, directory=folder))
    return address


@pytest.mark.slow
def test_apt_pip_and_npm_packages_are_baked_in(start_server, repositories, isolation, tmp_path):
    if isolation == "microvm":
        pytest.skip("copying the default image takes too long under emulation")
    address = repositories
    mirrors = {"pypi": f"{address}/simple", "npm": f"{address}/npm", "apt": "none"}
    (tmp_path / "sources").write_text(f"Types: deb\nURIs: {address}\nSuites: ./\nTrusted: yes\n")
    recipe = {
        "env": {"PIP_TRUSTED_HOST": "api.example.org"},
        "files": {"/etc/apt/sources.list.d/debian.sources": tmp_path / "sources"},
        "commands": [SLIM],
    }
    with start_server(mirrors=mirrors).client() as client:
        with pytest.raises(ImageError, match=r"pip failed.*No matching distribution"):
            client.images.build("crew", pip=["absent"], **recipe)
        client.images.build("crew", apt=["greet"], pip=["greet"], npm=["greet"], **recipe)
        sandbox = client.sandboxes.create(image="crew", network={"internet": False})
        ran = sandbox.exec(
            "greet; python3 -c 'import greet'; greet-js; node -e 'require(\"greet\")'; "
            "node --input-type=module -e 'import \"greet\"'"
        )
    assert ran.stdout.split() == ["apt", "pip", "npm", "npm", "npm"], ran.stderr
