"""Trees that a hostile sandbox might send, and a place to see whether they got out."""

import json
import os
from pathlib import Path
from urllib.parse import quote

from hypothesis import example
from hypothesis import strategies as st

from sandpen._tree.format import END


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
HONEST = [ROOT, entry("a", "directory"), entry("a/b", mode=0o755), entry("c", "symlink", "a/b")]


def with_known_attacks(test):
    for attack in ATTACKS:
        test = example(entries=attack)(test)
    return test
