"""Nothing of the host, or of another sandbox, can be seen or reached."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import host
from support.server import IMAGES

LEAVE_BY_CHROOT = """
import os, sys
os.chdir("/")
os.chroot("/usr")
for _ in range(64):
    os.chdir("..")
os.chroot(".")
print(open(sys.argv[1]).read())
"""

CONNECT = """
import socket, sys
family, address = eval(sys.argv[1])
with socket.socket(family) as connection:
    connection.settimeout(5)
    connection.connect(address)
print("connected")
"""


@pytest.fixture
def decoy_file(tmp_path, token):
    path = tmp_path / "decoy"
    path.write_text(token)
    path.chmod(0o666)
    return path


@contextmanager
def decoy_process(token):
    with subprocess.Popen([token, "600"], executable="sleep") as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("prefix", ["", "/../../..", "/proc/self/root", "/dev/fd/../root/.."])
def test_a_host_file_cannot_be_read(sbx, decoy_file, token, prefix):
    probe = ["cat", f"{prefix}{decoy_file}"]
    assert host.run(*probe).stdout == token
    assert "No such file" in sbx.exec(probe, user="root").stderr


def test_leaving_a_chroot_leads_no_further_than_the_sandbox(sbx, decoy_file, token):
    assert token in host.run(sys.executable, "-c", LEAVE_BY_CHROOT, decoy_file).stdout
    result = sbx.exec(["python3", "-c", LEAVE_BY_CHROOT, str(decoy_file)], user="root")
    assert "FileNotFoundError" in result.stderr


def test_writes_reach_neither_the_host_nor_the_image_nor_a_neighbour(
    new_sandbox, decoy_file, token
):
    writer, neighbour = new_sandbox(), new_sandbox()
    script = (
        f"mkdir -p {decoy_file.parent}; echo x >{decoy_file}; echo {token} >>/etc/debian_version"
    )
    writer.exec(script, user="root", check=True)
    assert token in writer.files.read_text("/etc/debian_version")
    assert decoy_file.read_text() == token
    assert token not in (IMAGES / "minimal/rootfs/etc/debian_version").read_text()
    for other in (neighbour, new_sandbox()):
        assert token not in other.files.read_text("/etc/debian_version")


def test_no_host_path_is_named_inside(server, sbx):
    seen = sbx.exec("cat /proc/self/{mountinfo,cgroup} /proc/1/cmdline", user="root").stdout
    assert "sandpen-init" in seen
    for path in (server.home, IMAGES, "/run/sandpen", "/dev/loop"):
        assert str(path) not in seen


def test_a_host_process_cannot_be_seen_or_signalled(sbx, token):
    with decoy_process(token) as process:
        probe = ["bash", "-c", f"pgrep -f '^{token}'; kill -0 {process.pid} && echo signalled"]
        assert host.run(*probe).stdout.split() == [str(process.pid), "signalled"]
        assert sbx.exec(probe, user="root").stdout == ""


def test_the_servers_variables_stay_outside(start_server, token):
    server = start_server(env={"DECOY": token})
    assert token.encode() in Path(f"/proc/{server.folder.pid('launcher')}/environ").read_bytes()
    with server.client() as client, client.sandboxes.create(image="minimal") as sbx:
        assert token not in sbx.exec("env; cat /proc/*/environ", user="root").stdout
        variables = Path(f"/proc/{host.first_process(sbx.id)}/environ").read_bytes()
        assert variables in (b"", b"LD_PRELOAD=/sandpen-memory.so\0")


def test_a_command_gets_no_descriptor_but_its_own(sbx):
    probe = ["ls", "/proc/self/fd"]
    with open(os.devnull) as extra:
        assert len(host.run(*probe, pass_fds=[extra.fileno()]).stdout.split()) == 5
    assert sbx.exec(probe, user="root").stdout.split() == ["0", "1", "2", "3"]


@pytest.mark.parametrize("kind", ["tcp", "unix", "abstract"])
def test_a_host_socket_cannot_be_reached(sbx, tmp_path_factory, token, kind):
    family, address = {
        "tcp": (socket.AF_INET, ("127.0.0.1", 0)),
        "unix": (socket.AF_UNIX, str(tmp_path_factory.mktemp("socket") / "decoy")),
        "abstract": (socket.AF_UNIX, f"\0{token}"),
    }[kind]
    with socket.create_server(address, family=family) as listener:
        target = repr((int(family), listener.getsockname()))
        assert host.run(sys.executable, "-c", CONNECT, target).stdout == "connected\n"
        result = sbx.exec(["python3", "-c", CONNECT, target], user="root")
    assert "ConnectionRefusedError" in result.stderr or "FileNotFoundError" in result.stderr


@pytest.mark.both_kinds
def test_the_only_network_interface_is_loopback(sbx):
    probe = "import socket; print(*(name for _, name in socket.if_nameindex()))"
    assert sbx.exec(["python3", "-c", probe]).stdout == "lo\n"


def test_a_neighbour_cannot_be_seen_or_reached(new_sandbox, token):
    owner, neighbour = new_sandbox(), new_sandbox()
    listen = (
        "import socket, time; tcp = socket.create_server(('127.0.0.1', 80));"
        "unix = socket.create_server('\\0decoy', family=socket.AF_UNIX); print(); time.sleep(600)"
    )
    owner.exec(f"touch {{/tmp,/dev/shm,/workspace}}/{token}; ipcmk -M 4321", check=True)
    next(iter(owner.spawn(["python3", "-uc", listen, token]).output()))
    probes = [
        *(["test", "-e", f"{folder}/{token}"] for folder in ("/tmp", "/dev/shm", "/workspace")),
        ["pgrep", "-f", token],
        ["grep", "-w", "4321", "/proc/sysvipc/shm"],
        ["python3", "-c", CONNECT, "2, ('127.0.0.1', 80)"],
        ["python3", "-c", CONNECT, "1, '\\0decoy'"],
    ]
    for probe in probes:
        assert owner.exec(probe, user="root").exit_code == 0, probe
        assert neighbour.exec(probe, user="root").exit_code == 1, probe


def test_each_sandbox_has_host_ids_of_its_own(sbx, start_server):
    with start_server().client() as client, client.sandboxes.create(image="minimal") as other:
        ids = [host.status(host.first_process(each.id)) for each in (sbx, other)]
    firsts = [int(each["Uid"][0]) for each in ids]
    assert min(firsts) > 0x70000000
    assert abs(firsts[0] - firsts[1]) >= 65536
    for each in ids:
        assert len({*each["Uid"], *each["Gid"]}) == 1
        assert each["Groups"] == []


def test_an_ordinary_user_of_the_host_cannot_reach_disks_images_or_the_launcher(server, sbx):
    paths = [*server.home.glob("disks/*"), server.home / "launcher.sock"]
    paths.append(server.home / "images/minimal/rootfs/usr/bin/sudo")
    for path in paths:
        assert host.run("test", "-r", path).returncode == 0
        assert (
            host.run("test", "-r", path, user=65534, group=65534, extra_groups=[]).returncode == 1
        )
