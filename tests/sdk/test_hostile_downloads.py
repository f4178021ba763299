"""Whatever tree a server sends, a download changes nothing outside the folder it was given."""

import json
import os
import stat
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sandpen import ConflictError, InvalidRequestError, SandboxFaultError, SandpenError
from sandpen._tree.destination import Destination
from sandpen._tree.format import END, Parser
from support.scripted_server import ScriptedServer


def entry(path, kind="file", target="", mode=0o644, content=b"planted"):
    return {"path": path, "type": kind, "target": target, "mode": mode, "content": content}


ROOT = entry("", "directory")


def encode(entries, outside=""):
    """OUTSIDE stands for the test's own decoy folder, so no absolute path names anything else."""
    stream = b""
    for each in entries:
        content = each["content"] if each["type"] == "file" else b""
        paths = {key: quote(each[key].replace("OUTSIDE", outside)) for key in ("path", "target")}
        fields = {"type": each["type"], "mode": each["mode"], "size": len(content), **paths}
        stream += json.dumps({**fields, "modified_ms": 0}).encode() + b"\n" + content
    return stream + END


class Yard:
    """A destination, with a decoy beside it that links already in the destination lead to."""

    def __init__(self, top):
        self.top = Path(top)
        # Deeper than any generated path can climb.
        self.inside = self.top.joinpath(*"123456789", "inside")
        self.outside = self.inside.with_name("outside")
        self.inside.mkdir(parents=True)
        self.outside.mkdir()
        (self.outside / "secret").write_text("untouched")
        (self.inside / "door").symlink_to(self.outside)
        (self.inside / "alias").symlink_to(self.outside / "secret")
        (self.inside / "twin").hardlink_to(self.outside / "secret")

    def surroundings(self):
        return {
            path: (
                path.lstat().st_mode,
                path.lstat().st_mtime_ns,
                path.is_file() and path.read_text(),
            )
            for path in self.top.rglob("*")
            if not path.is_relative_to(self.inside)
        }

    def links_leading_out(self):
        links = [path for path in self.inside.rglob("*") if path.is_symlink()]
        return {
            (link.name, os.readlink(link))
            for link in links
            if not Path(os.path.realpath(link)).is_relative_to(self.inside)
        }


NAMES = st.sampled_from(["a", "a", "b", "door", "alias", "twin", "secret", "outside"])
STEPS = NAMES | st.sampled_from(["..", "..", ".", ""])
PLAIN_PATHS = st.lists(NAMES, min_size=1, max_size=2).map("/".join)
WILD_PATHS = st.one_of(
    st.lists(STEPS, max_size=3).map("/".join).map(lambda path: path.lstrip("/")),
    st.sampled_from(["OUTSIDE", "OUTSIDE/secret", "OUTSIDE/new", "a\0b"]),
)
ENTRIES = st.builds(
    entry,
    st.one_of(NAMES, NAMES, PLAIN_PATHS, WILD_PATHS),
    st.sampled_from(["file", "directory", "symlink", "symlink"]),
    WILD_PATHS,
    st.sampled_from([0o644, 0o6777, 0]),
)
ATTACKS = [
    [ROOT, entry("../outside/secret")],
    [ROOT, entry("OUTSIDE/secret")],
    [ROOT, entry("a", "symlink", "../outside"), entry("a/secret")],
    [ROOT, entry("door/secret")],
    [ROOT, entry("alias")],
    [ROOT, entry("twin")],
]


@pytest.fixture(scope="module")
def download():
    with closing(ScriptedServer()) as server:
        sandbox = server.sandbox()

        def run(stream, destination, **options):
            server.answer = lambda request: (200, stream)
            return sandbox.files.download("a", destination, **options)

        yield run


def with_known_attacks(test):
    for attack in ATTACKS:
        test = example(entries=attack)(test)
    return test


@settings(max_examples=300)
@with_known_attacks
@example(entries=[ROOT, entry("a", "symlink", "door/secret")])
@example(entries=[ROOT, entry("a", "symlink", "."), entry("b", "symlink", "a/../outside")])
@given(entries=st.lists(ENTRIES, max_size=6).map(lambda some: [ROOT, *some]))
def test_no_tree_reaches_outside_the_folder(download, entries):
    with tempfile.TemporaryDirectory() as top:
        yard = Yard(top)
        before, links = yard.surroundings(), yard.links_leading_out()
        with suppress(SandpenError):
            download(encode(entries, str(yard.outside)), yard.inside)
        assert yard.surroundings() == before
        assert yard.links_leading_out() <= links
        for path in yard.inside.rglob("*"):
            assert not path.lstat().st_mode & (stat.S_ISUID | stat.S_ISGID)
            assert not path.name.startswith(".sandpen-")


@pytest.mark.parametrize("attack", ATTACKS)
def test_control_each_attack_works_on_a_trusting_extractor(attack, tmp_path):
    yard = Yard(tmp_path)
    before = yard.surroundings()
    for each in attack[1:]:
        path = yard.inside / each["path"].replace("OUTSIDE", str(yard.outside))
        if each["type"] == "symlink":
            path.symlink_to(each["target"])
        else:
            path.write_bytes(each["content"])
    assert yard.surroundings() != before


HONEST = [ROOT, entry("a", "directory"), entry("a/b", mode=0o755), entry("c", "symlink", "a/b")]


@given(data=st.data())
def test_a_damaged_stream_in_any_pieces_gives_only_sandpen_errors(data):
    stream = encode(HONEST)
    at = data.draw(st.integers(0, len(stream)))
    noise = data.draw(st.binary(max_size=3).filter(lambda noise: b"/" not in noise))
    stream = stream[:at] + noise + stream[at + data.draw(st.integers(0, 3)) :]
    size = data.draw(st.integers(1, 100))
    with tempfile.TemporaryDirectory() as top:
        yard = Yard(top)
        before = yard.surroundings()
        with suppress(SandpenError), closing(Destination(yard.inside, "a", 1000, 10)) as receiver:
            parser = Parser(receiver)
            for start in range(0, len(stream), size):
                parser.feed(stream[start : start + size])
            parser.finish()
        assert yard.surroundings() == before


def test_an_honest_tree_arrives_and_an_escaping_link_is_named(download, tmp_path):
    result = download(encode([*HONEST, entry("up", "symlink", "..")]), tmp_path / "new")
    assert (tmp_path / "new/c").read_bytes() == b"planted"
    assert os.access(tmp_path / "new/a/b", os.X_OK)
    assert (result.entries, result.bytes, result.skipped) == (4, 7, ("up",))


@pytest.mark.parametrize("name", ["alias", "door/../alias"])
def test_a_lone_file_is_not_written_through_a_link(download, tmp_path, name):
    yard = Yard(tmp_path)
    (yard.inside.parent / "alias").symlink_to(yard.outside / "secret")
    with pytest.raises(ConflictError):
        download(encode([entry("")]), yard.inside / name)
    assert (yard.outside / "secret").read_text() == "untouched"


def test_a_download_that_breaks_off_keeps_the_old_file(download, tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(SandboxFaultError, match="no end"):
        download(encode([ROOT, entry("a")])[: -len(END) - 2], tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


@pytest.mark.parametrize("limit", [{"max_bytes": 6}, {"max_entries": 2}])
def test_a_tree_past_a_limit_is_refused_with_the_option_to_raise(download, tmp_path, limit):
    with pytest.raises(InvalidRequestError, match=next(iter(limit))):
        download(encode(HONEST), tmp_path, **limit)
    assert not (tmp_path / "a/b").exists()
