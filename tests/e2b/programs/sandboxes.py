import os
from concurrent.futures import ThreadPoolExecutor

import httpx
from common import eventually, fails, minimal, native, serve_headers, unique, visit

from e2b import (
    ALL_TRAFFIC,
    CommandExitException,
    NotFoundException,
    Sandbox,
    SandboxQuery,
    SandboxState,
    Secret,
    Template,
    Volume,
)


def life():
    sbx = Sandbox.create(metadata={"job": "7"}, envs={"GREETING": "hello"}, timeout=100)
    info = sbx.get_info()
    assert (info.template_id, info.metadata, info.state) == ("default", {"job": "7"}, "running")
    assert 99 < (info.end_at - info.started_at).total_seconds() < 130
    assert native.sandboxes.connect(sbx.sandbox_id).info().labels == {"job": "7"}
    again = Sandbox.connect(sbx.sandbox_id, timeout=10)
    assert again.commands.run("echo $GREETING").stdout == "hello\n"
    assert sbx.get_info().end_at == info.end_at
    sbx.set_timeout(1000)
    assert sbx.get_info().end_at > info.end_at
    latest = eventually(sbx.get_metrics)[-1]
    assert 0 < latest.mem_used < latest.mem_total
    assert sbx.is_running() and sbx.kill()
    assert not sbx.is_running() and not sbx.kill()
    with fails("not found", NotFoundException):
        sbx.get_info()


def listing():
    labels = {"a b&c": unique("é=%+ /")}
    with minimal(metadata=labels) as first, minimal(metadata=labels) as second, minimal():
        pages = Sandbox.list(SandboxQuery(metadata=labels), limit=1)
        assert [each.sandbox_id for each in pages.next_items()] == [second.sandbox_id]
        assert [each.sandbox_id for each in pages.next_items()] == [first.sandbox_id]
        assert not pages.has_next
        first.pause()
        paused = Sandbox.list(SandboxQuery(metadata=labels, state=[SandboxState.PAUSED]))
        assert [each.sandbox_id for each in paused.next_items()] == [first.sandbox_id]


def a_shortened_lease_ends():
    sbx = minimal()
    handle = sbx.commands.run("sleep 60", background=True)
    sbx.set_timeout(1)
    with fails("end of life"):
        handle.wait()
    assert not sbx.is_running()


def pausing():
    with minimal() as sbx:
        handle = sbx.commands.run("cat", background=True, stdin=True)
        assert sbx.pause() and not sbx.pause()
        assert not sbx.is_running()
        with fails("paused"):
            sbx.files.read("anything")
        sbx.connect()
        handle.send_stdin("still here")
        handle.close_stdin()
        assert handle.wait().stdout == "still here"
    with minimal(timeout=2, lifecycle={"on_timeout": "pause", "auto_resume": True}) as sbx:
        eventually(lambda: sbx.get_info().state == "paused")
        assert sbx.commands.run("echo awake").stdout == "awake\n"


def copies():
    with minimal() as sbx:
        sbx.files.write("state", "before")
        forks = sbx.fork(count=2)
        snapshot = sbx.create_snapshot(name=(name := unique("snap")))
        sbx.files.write("state", "after")
        for copy in [*forks, Sandbox.create(snapshot.snapshot_id), Sandbox.create(name)]:
            with copy:
                assert copy.files.read("state") == "before"
        assert [each.snapshot_id for each in sbx.list_snapshots().next_items()] == [
            snapshot.snapshot_id
        ]
        assert Sandbox.delete_snapshot(snapshot.snapshot_id)
        assert not Sandbox.delete_snapshot(snapshot.snapshot_id)


def reachable(sbx):
    def reaches(host):
        try:
            return sbx.commands.run(f"head -c 5 </dev/tcp/{host}/7").stdout == "hello"
        except CommandExitException:
            return False

    return [reaches("api.example.org"), reaches("other.example.net")]


def network_rules():
    with minimal(network={"allow_out": ["api.example.org"], "deny_out": [ALL_TRAFFIC]}) as sbx:
        assert reachable(sbx) == [True, False]
        assert sbx.get_info().network["allow_out"] == ["api.example.org"]
        sbx.update_network({"deny_out": ["203.0.113.10"]})
        assert reachable(sbx) == [False, True]
        sbx.update_network({})
        assert reachable(sbx) == [True, True]
    with minimal(allow_internet_access=False) as sbx:
        assert reachable(sbx) == [False, False]


def secrets():
    name, value = unique("TOKEN_"), unique("value-")
    with fails("hosts"):
        Secret.create(name, value)
    Secret.create(name, "the first value", metadata={"hosts": "api.example.org"})
    assert Secret.update(name, value).metadata == {"hosts": "api.example.org"}
    assert name in [each.name for each in Secret.list().next_items()]
    with Sandbox.create(envs={name: Secret.fill(name)}) as sbx:
        assert value not in sbx.commands.run("env").stdout
        sbx.commands.run(f'curl -fsS -H "Authorization: Bearer ${name}" https://api.example.org/')
        connections = native.sandboxes.connect(sbx.sandbox_id).network.connections
        eventually(lambda: any(name in each.secrets for each in connections()))
    assert Secret.destroy(name) and not Secret.exists(name)


def volumes():
    volume = Volume.create(unique("data"))
    assert volume.volume_id in [each.volume_id for each in Volume.list()]
    assert volume.make_dir("/a/b", force=True).path == "/a/b"
    entry = volume.write_file("/a/b/c", "outside", uid=0, gid=7, mode=0o604)
    assert (entry.size, entry.uid, entry.gid, entry.mode) == (7, 0, 7, 0o604)
    with fails("exists"):
        volume.write_file("/a/b/c", "again")
    with fails('".."'):
        volume.read_file("/../etc/passwd")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: volume.write_file(f"/a/{name}", name), "xyz"))
    assert [each.path for each in volume.list("/a")] == ["/a/b", "/a/x", "/a/y", "/a/z"]
    with minimal(volume_mounts={"/data": volume}) as sbx:
        assert sbx.commands.run("cat /data/a/b/c; echo inside >/data/d").stdout == "outside"
        assert Volume.connect(volume.volume_id).read_file("/d") == "inside\n"
    assert volume.update_metadata("/d", mode=0o600).mode == 0o600
    volume.remove("/a")
    assert not volume.exists("/a")

    other = Volume.create(unique("other"))
    url = f"{os.environ['E2B_API_URL']}/volumecontent/{volume.volume_id}/file?path=/d"
    assert httpx.get(url, headers={"Authorization": f"Bearer {other.token}"}).status_code == 401
    assert Volume.destroy(volume.volume_id) and not Volume.destroy(volume.volume_id)


def hosts():
    with minimal() as sbx, minimal() as other:
        serve_headers(sbx)
        host = sbx.get_host(8000)
        name, secret, rest = host.split(".", 2)
        seen = visit(host).text
        assert "Host: localhost:8000" in seen and secret not in seen
        assert visit(f"{name}.{rest}").status_code == 403
        assert visit(f"{name}.{other.sandbox_domain}").status_code == 403
        assert visit(sbx.get_host(8001)).status_code == 502
        on_the_api = httpx.get(f"{os.environ['E2B_API_URL']}/page", headers={"Host": host})
        assert on_the_api.status_code == 401
    assert visit(host).status_code == 502

    with minimal(
        network={"allow_public_traffic": False, "mask_request_host": "app:${PORT}"}
    ) as sbx:
        serve_headers(sbx)
        assert visit(sbx.get_host(8000)).status_code == 403
        token = sbx.traffic_access_token
        seen = visit(
            sbx.get_host(8000), headers={"E2B-Traffic-Access-Token": token, "X": token}
        ).text
        assert "Host: app:8000" in seen and token not in seen
    with minimal(network={"allow_public_traffic": True}) as sbx:
        serve_headers(sbx)
        assert visit(f"8000-{sbx.sandbox_id}.{rest}").status_code == 200


def what_is_unsupported_says_so():
    with fails("sandpen image build"):
        Template.build(Template().from_base_image(), "mine")
    with fails("no-such-image"):
        Sandbox.create("no-such-image")
    with fails("does not support network.rules"):
        minimal(network={"rules": {"api.example.org": [{"transform": {"headers": {"A": "b"}}}]}})
    with fails("does not support exceptions"):
        minimal(network={"allow_out": ["203.0.113.10"], "deny_out": ["203.0.113.0/24"]})
    with minimal() as sbx, fails("does not support a secret in one command"):
        sbx.commands.run("true", envs={"A": Secret.fill("A")})
    with minimal() as sbx, fails("does not support pausing without memory"):
        sbx.pause(keep_memory=False)
