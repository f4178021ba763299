"""Whatever tree a server sends, a download changes nothing outside the folder it was given."""

import os
import stat
import tempfile
from contextlib import closing, suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sandpen import ConflictError, InvalidRequestError, SandboxFaultError, SandpenError
from sandpen._tree.destination import Destination
from sandpen._tree.format import END, Parser
from support.hostile_trees import (
    ATTACKS,
    ENTRIES,
    HONEST,
    ROOT,
    Yard,
    encode,
    entry,
    with_known_attacks,
)
from support.scripted_server import ScriptedServer


@pytest.fixture(scope="module")
def download():
    with closing(ScriptedServer()) as server:
        sandbox = server.sandbox()

        def run(stream, destination, **options):
            server.answer = lambda request: (200, stream)
            return sandbox.files.download("a", destination, **options)

        yield run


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
