"""cp."""

import json
import os
import random
import stat
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sandpen._tree.format import END
from support.hostile_trees import ENTRIES, HONEST, ROOT, Yard, encode, entry, with_known_attacks


def describe(folder):
    def describe_one(path):
        if path.is_symlink():
            return os.readlink(path)
        status = path.stat()
        return status.st_mode, path.is_file() and (path.read_bytes(), int(status.st_mtime))

    return {path.relative_to(folder): describe_one(path) for path in folder.rglob("*")}


def test_a_folder_makes_the_round_trip_unchanged(cli, sbx, tmp_path):
    project = tmp_path / "my project"
    (project / "a/empty").mkdir(parents=True)
    (project / "a/big").write_bytes(random.Random(1).randbytes(5_000_000))
    (project / os.fsdecode(b"odd \xff\n%41+")).touch()
    (project / "tool").write_text("#!/bin/sh")
    (project / "tool").chmod(0o755)
    os.utime(project / "tool", (10**9, 10**9))
    (project / "a/link").symlink_to("../tool")

    sent = cli("cp", "--json", project, f"{sbx.id}:", check=True)
    fetched = cli("cp", "--json", f"{sbx.id}:my project", tmp_path / "new/back", check=True)
    assert describe(tmp_path / "new/back") == describe(project)
    expected = {"entries": 7, "bytes": 5_000_009, "skipped": [], "skipped_count": 0}
    assert json.loads(sent.stdout) == json.loads(fetched.stdout) == expected


PLACES = [
    ("d/f", "new", "new"),
    ("d/f", "there", "there/f"),
    ("d/f", "new/", "new/f"),
    ("d/f", ".", "f"),
    ("d", "new", "new/f"),
    ("d/", "there", "there/d/f"),
    ("d/.", "there", "there/f"),
]


@pytest.mark.parametrize(("source", "destination", "expected"), PLACES)
def test_things_land_where_cp_puts_them(cli, sbx, tmp_path, source, destination, expected):
    sbx.exec("mkdir d there; printf remote >d/f", check=True)
    (tmp_path / "there").mkdir()
    cli("cp", f"{sbx.id}:{source}", destination, cwd=tmp_path, check=True)
    assert (tmp_path / expected).read_text() == "remote"

    (tmp_path / "d").mkdir()
    (tmp_path / "d/f").write_text("local")
    cli("cp", source, f"{sbx.id}:{destination}", cwd=tmp_path, check=True)
    assert sbx.files.read_text(expected) == "local"


def test_an_upload_follows_no_link_and_skips_special_files(cli, sbx, tmp_path):
    (tmp_path / "secret").write_text("decoy")
    (tmp_path / "d").mkdir()
    (tmp_path / "d/link").symlink_to(tmp_path / "secret")
    os.mkfifo(tmp_path / "d/fifo")
    assert "skipped fifo" in cli("cp", tmp_path / "d", f"{sbx.id}:", check=True).stderr
    assert [(each.name, each.type) for each in sbx.files.list("d")] == [("link", "symlink")]
    assert "neither a file nor a folder" in cli("cp", tmp_path / "d/fifo", f"{sbx.id}:").stderr


def test_a_download_leaves_out_links_that_lead_outside(cli, sbx, tmp_path):
    sbx.exec(r"mkdir d; ln -s .. d/up; ln -s /tmp $'d/\e[2J'; mkfifo d/fifo", check=True)
    copied = cli("cp", "--json", f"{sbx.id}:d", tmp_path, check=True)
    assert sorted(json.loads(copied.stdout)["skipped"]) == ["\x1b[2J", "fifo", "up"]
    assert r"skipped \x1b[2J" in copied.stderr
    assert list((tmp_path / "d").iterdir()) == []


def test_a_failure_names_its_cause_and_makes_nothing(cli, new_sandbox, tmp_path):
    sbx = new_sandbox(disk_mib=64)
    with (tmp_path / "big").open("wb") as big:
        big.truncate(200 << 20)
    for arguments, cause in [
        (["absent", f"{sbx.id}:"], "No such file"),
        ([f"{sbx.id}:absent", "new/"], "absent"),
        (["big", f"{sbx.id}:/etc/"], "denied"),
        (["big", f"{sbx.id}:"], "disk"),
    ]:
        failed = cli("cp", *arguments, cwd=tmp_path)
        assert failed.returncode == 125
        assert cause in failed.stderr
    assert (os.listdir(tmp_path), sbx.files.list(".")) == (["big"], [])


@pytest.fixture(scope="module")
def download(scripted_cli):
    def run(stream, destination, *flags, source="s:a/."):
        finished = scripted_cli((200, stream), "cp", *flags, source, destination)
        assert finished.returncode in (0, 125), finished.stderr
        return finished

    return run


# The SDK's tests show that each known attack works on a trusting extractor.
@settings(max_examples=60)
@with_known_attacks
@example(entries=[ROOT, entry("a", "symlink", "door/secret")])
@example(entries=[ROOT, entry("a", "symlink", "b/door"), entry("b", "symlink", ".")])
@example(entries=[ROOT, entry("a", "symlink", "."), entry("b", "symlink", "a/../outside")])
@example(entries=[ROOT, entry("door", "directory"), entry("door/secret")])
@given(entries=st.lists(ENTRIES, max_size=6).map(lambda some: [ROOT, *some]))
def test_no_tree_reaches_outside_the_folder(download, entries):
    with tempfile.TemporaryDirectory() as top:
        yard = Yard(top)
        before, links = yard.surroundings(), yard.links_leading_out()
        download(encode(entries, str(yard.outside)), yard.inside)
        assert yard.surroundings() == before
        assert yard.links_leading_out() <= links
        for path in yard.inside.rglob("*"):
            assert not path.lstat().st_mode & (stat.S_ISUID | stat.S_ISGID)
            assert not path.name.startswith(".part-")


@pytest.mark.parametrize(
    ("name", "tree"),
    [
        ("alias", [entry("")]),
        ("door", [ROOT, entry("secret")]),
        ("a", [entry("", "symlink", "..")]),
    ],
)
def test_the_root_is_never_a_link_or_written_through_one(download, tmp_path, name, tree):
    yard = Yard(tmp_path)
    before = yard.surroundings(), yard.links_leading_out()
    assert download(encode(tree), yard.inside, source=f"s:{name}").returncode == 125
    assert (yard.surroundings(), yard.links_leading_out()) == before


def test_a_download_that_breaks_off_keeps_the_old_file(download, tmp_path):
    (tmp_path / "a").write_text("old")
    assert "cut short" in download(encode([ROOT, entry("a")])[: -len(END) - 2], tmp_path).stderr
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(tmp_path / "a", "old")]


@pytest.mark.parametrize("limit", [["--max-mib", "0"], ["--max-entries", "2"]])
def test_a_tree_past_a_limit_is_refused_with_the_option_to_raise(download, tmp_path, limit):
    assert limit[0] in download(encode(HONEST), tmp_path, *limit).stderr
    assert not Path(tmp_path, "a/b").exists()
    assert download(encode(HONEST), tmp_path).returncode == 0
