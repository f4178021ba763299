"""Images from archives, and what keeps and removes them."""

import gzip
import json
import lzma
import signal
import tarfile

import httpx
import pytest

from sandpen import Client, ConflictError, ImageError, NotFoundError, SandpenError
from support.archives import OciImage, entry, layered, link, programs, tar
from support.server import IMAGES


def root(*entries):
    return tar(*programs(cat="cat", sh="dash"), *entries)


def folders(server):
    return {f"img-{path.name}" for path in server.home.glob("user-images/*")}


@pytest.mark.parametrize(
    "archive",
    [
        lambda: layered().as_oci_archive(),
        lambda: layered(compression="zstd").as_oci_archive(),
        lambda: gzip.compress(layered().as_docker_archive()),
    ],
    ids=["oci", "zstd", "docker save"],
)
def test_layers_and_variables_are_applied(new_sandbox, import_bytes, archive):
    sandbox = new_sandbox(image=import_bytes(archive()).name, env={"OWN": "1"})
    assert sandbox.exec(["cat", "/etc/motd"]).stdout == "new"
    assert not sandbox.files.exists("/etc/gone")
    assert sandbox.files.list("/opaque") == []
    assert {"PATH=/bin", "FROM_IMAGE=a=b", "OWN=1"} <= set(sandbox.exec(["env"]).stdout.split())


@pytest.mark.both_kinds
def test_an_image_with_no_python_bash_or_sudo_runs_commands(new_sandbox, import_bytes):
    image = import_bytes(lzma.compress(root(), preset=0), isolation="container")
    sandbox = new_sandbox(image=image.id)
    sandbox.files.write("note", "hello")
    assert sandbox.exec("cat note >copy; cat /workspace/copy").stdout == "hello"
    assert sandbox.exec("echo >/owned-by-root", user="root").exit_code == 0
    assert sandbox.exec(["bash"]).exit_code == 127


@pytest.mark.parametrize("wrap", [bytes, lambda layer: OciImage(layer).as_oci_archive()])
def test_a_hostile_archive_changes_nothing_outside_its_image(server, import_bytes, tmp_path, wrap):
    decoy = tmp_path / "decoy"
    decoy.mkdir()
    (decoy / "secret").write_text("secret")
    far = "../" * 20 + str(decoy)[1:]
    attacks = [
        [entry(f"{far}/climbed", b"x"), entry(f"{decoy}/absolute", b"x")],
        [link("door", decoy), entry("door/followed", b"x")],
        [link("stolen", f"{far}/secret", tarfile.LNKTYPE)],
        [entry("disk", type=tarfile.BLKTYPE, devmajor=8, mode=0o666)],
    ]
    for attack in attacks:
        try:
            image = import_bytes(wrap(root(*attack)))
        except ImageError:
            continue
        rootfs = server.home / "user-images" / image.id[4:] / "rootfs"
        assert rootfs.parent.stat().st_mode & 0o777 == 0o700
        assert not (rootfs / "disk").is_block_device()
        assert not (rootfs / "stolen").exists()
    assert [(path.name, path.stat().st_nlink) for path in decoy.iterdir()] == [("secret", 1)]

    # The control: unpacked with trust, such an archive does get out.
    (tmp_path / "control.tar").write_bytes(tar(*attacks[1]))
    with tarfile.open(tmp_path / "control.tar") as trusting:
        trusting.extraction_filter = lambda member, _: member
        trusting.extractall(tmp_path / "control")
    assert (decoy / "followed").exists()


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (lambda: b"", "only 0 bytes"),
        (lambda: b"PK not a tar file\n" * 100, "must be a whole tar file"),
        (lambda: root()[:100_000], "must be a whole tar file"),
        (lambda: tar(entry("holiday.jpg", b"x")), "neither an image nor a root file system"),
        (lambda: layered(architecture="s390x").as_oci_archive(), "is for linux/s390x"),
        (lambda: root(entry("owned", uid=100_000)), "uid 100000"),
        (lambda: gzip.compress(root(entry("bomb", bytes(100 << 20))), 1), "limit of 64 MiB"),
    ],
    ids=["empty", "other", "cut", "photos", "foreign", "large id", "bomb"],
)
def test_a_bad_archive_is_named_and_loses_nothing(server, client, import_bytes, archive, cause):
    good = import_bytes(root())
    before = folders(server)
    with pytest.raises(SandpenError, match=cause):
        import_bytes(archive(), disk_mib=64)
    assert folders(server) == before
    assert good in client.images.list()


def test_an_image_is_kept_while_a_sandbox_or_a_snapshot_needs_it(
    server, client, import_bytes, name
):
    old = import_bytes(root(entry("etc/version", b"1")))
    assert import_bytes(root(entry("etc/version", b"1"))).id == old.id
    sandbox = client.sandboxes.create(image=name)
    snapshot = sandbox.snapshot(name)
    sandbox.pause()
    with pytest.raises(ConflictError, match="in use by"):
        client.images.remove(name)

    new = import_bytes(root(entry("etc/version", b"2")))
    listed = {image.id: image for image in client.images.list()}
    assert (listed[old.id].name, listed[new.id].name) == (None, name)
    assert listed[old.id].used_by == [sandbox.id, snapshot.id]
    assert client.images.prune() == []
    assert sandbox.files.read_text("/etc/version") == "1"
    sandbox.stop()
    assert client.images.prune() == []
    with client.sandboxes.create(snapshot=name) as copy:
        assert copy.files.read_text("/etc/version") == "1"
    client.snapshots.delete(name)
    assert [image.id for image in client.images.prune()] == [old.id]

    newest = import_bytes(root(entry("etc/version", b"3")))
    assert folders(server) & {old.id, new.id, newest.id} == {newest.id}


def test_reclaiming_space_touches_no_other_project_home_or_stock_image(
    server, client, start_server, import_bytes, name
):
    kept = import_bytes(root())
    stock = (IMAGES / "minimal").resolve()
    other = start_server()
    with other.client() as owner:
        owners = import_bytes(root(), to=owner)
        with Client(other.url, owner.keys.create("k", project="team").secret) as team:
            with pytest.raises(NotFoundError):
                team.sandboxes.create(image=owners.id)
            teams = import_bytes(root(), to=team)
            assert [image.id for image in team.images.prune(all=True)] == [teams.id]
        with pytest.raises(SandpenError, match="Sandpen's own"):
            owner.images.remove("minimal")
        assert folders(other) == {owners.id}
        other.stop(signal.SIGKILL)
        other.start()
        assert [image.id for image in owner.images.prune(all=True)] == [owners.id]
    assert (folders(other), kept.id in folders(server)) == (set(), True)
    assert (stock / "rootfs/usr/bin/bash").exists()
    with client.sandboxes.create(image=name) as sandbox:
        assert sandbox.exec("echo ok").stdout == "ok\n"


def test_the_list_can_be_paged_across_both_sorts_of_image(server, client, import_bytes):
    import_bytes(root())
    names, cursor = [], None
    with httpx.Client(headers={"Authorization": f"Bearer {server.api_key}"}) as http:
        while cursor or not names:
            query = {"limit": 1} | ({"cursor": cursor} if cursor else {})
            page = http.get(f"{server.url}/v1/images", params=query).json()
            names += [image["name"] for image in page["items"]]
            cursor = page["next_cursor"]
    assert names == [image.name for image in client.images.list()]
    assert names[:2] == ["default", "minimal"]


def test_the_command_line_imports_lists_and_removes(cli, name):
    name = f"example.org/{name}:1.0"
    made = cli("image", "import", name, "-", "--json", input=root(), check=True)
    assert b"Saving the image" in made.stderr
    assert json.loads(made.stdout)["source"] == "archive"
    assert cli("run", "--image", name, "-c", "echo ok").stdout == "ok\n"
    assert name in cli("image", "ls").stdout
    assert name not in cli("image", "prune", check=True).stdout
    assert cli("image", "rm", name, check=True).stdout == f"{name}\n"
    assert "sandpen image pull" in cli("run", "--image", name, "true").stderr
