"""The blocking SDK against a real server."""

import io
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from sandpen import Client, InvalidRequestError, Sandbox, TimedOutError
from support.server import ISOLATION, wait_until


def test_a_sandbox_is_found_by_name_and_label_and_stops_with_its_block(default_server):
    labels = {"test": "sync & found"}
    with Sandbox.create(image="minimal", name="sdk-sync", labels=labels, env={"A": "é"}) as sbx:
        assert Sandbox.connect("sdk-sync").exec("echo $A").stdout == "é\n"
        assert [each.id for each in Sandbox.list(labels=labels)] == [sbx.id]
        before = sbx.info()
        assert (before.state, before.isolation, before.memory_mib) == ("running", ISOLATION, 4096)
        assert before.usage.processes >= 1
        assert sbx.extend(60).expires_at - before.expires_at == timedelta(seconds=60)
    assert (sbx.info().state, sbx.stop().stop_reason) == ("stopped", "requested")
    assert Sandbox.list(labels=labels) == []


def test_the_unix_socket_needs_no_key(server):
    with Client(server.socket_url) as client:
        assert client.info().kinds[client.info().isolation].offered
        assert {"default", "minimal"} <= {image.name for image in client.images.list()}


def test_output_streams_to_callbacks_without_splitting_characters(sbx):
    out, err = [], []
    command = r"printf 'a\342\202'; sleep 0.1; printf '\254b'; printf '\377' >&2; exit 2"
    result = sbx.exec(command, on_stdout=out.append, on_stderr=err.append)
    assert ("".join(out), "".join(err)) == ("a€b", "\ufffd")
    assert (result.stdout, result.stderr_bytes, result.exit_code) == ("a€b", b"\xff", 2)
    assert sbx.commands()[0].command == command


@pytest.mark.parametrize(
    ("stdin", "size"),
    [
        (lambda: "é", 2),
        (lambda: b"", 0),
        (lambda: bytes(5 << 20), 5 << 20),
        (lambda: io.BytesIO(b"abc"), 3),
        (lambda: iter([b"a", b"", b"bc"]), 3),
    ],
)
def test_stdin_may_be_text_bytes_a_file_or_an_iterable(sbx, stdin, size):
    assert int(sbx.exec("wc -c", stdin=stdin()).stdout) == size


def test_a_command_need_not_read_all_of_its_input(sbx):
    assert sbx.exec("head -c 2", stdin=b"x" * (8 << 20)).stdout == "xx"


def test_input_that_breaks_kills_the_command_instead_of_ending_its_input(sbx):
    def pieces():
        yield b"half"
        raise OSError("the disk went away")

    with pytest.raises(OSError, match="the disk went away"):
        sbx.exec("cat; touch finished", stdin=pieces())
    assert not sbx.files.exists("finished")


def test_a_callback_that_raises_ends_the_command(sbx):
    with pytest.raises(ZeroDivisionError):
        sbx.exec("echo go; sleep 100", on_stdout=lambda text: 1 / 0)
    wait_until(lambda: not sbx.processes(), "the command is gone")


def test_a_background_process_is_fed_read_and_waited_for(sbx):
    process = sbx.spawn("read -r word; stty size; echo got $word", pty=(10, 20))
    assert [each.id for each in sbx.processes()] == [process.id]
    with pytest.raises(TimedOutError):
        process.wait(0)
    process.resize(30, 100)
    process.write("this\n")
    assert "".join(piece.text for piece in process.output()).endswith("30 100\r\ngot this\r\n")
    assert process.wait().exit_code == 0
    sleeper = sbx.spawn(["sleep", "100"])
    sleeper.kill()
    assert sleeper.wait(30).exit_code == 137


def test_files_with_awkward_names_and_bytes(sbx):
    name, content = "a b/100% +é&=?#.bin", bytes(range(256)) * 2000
    assert sbx.files.write(name, content, mode=0o600).path == f"/workspace/{name}"
    assert sbx.files.read(name) == content
    assert sbx.files.read(name, offset=1, length=2) == b"\1\2"
    with pytest.raises(InvalidRequestError, match="max_bytes"):
        sbx.files.read(name, max_bytes=10)
    assert (sbx.files.stat(name).mode, sbx.files.stat(name).size) == (0o600, len(content))
    sbx.files.mkdir("c/d")
    sbx.files.rename(name, "c/e")
    assert [(each.name, each.type) for each in sbx.files.list("c")] == [
        ("d", "directory"),
        ("e", "file"),
    ]
    sbx.files.remove("c", recursive=True)
    assert not sbx.files.exists("c")


def test_a_folder_goes_there_and_back(sbx, tmp_path):
    source = tmp_path / "project"
    (source / "empty").mkdir(parents=True)
    (source / "run.sh").write_text("echo ran")
    (source / "run.sh").chmod(0o755)
    (source / os.fsdecode(b"\xff")).write_bytes(os.urandom(1 << 20))
    (source / "link").symlink_to("run.sh")
    os.mkfifo(source / "pipe")
    assert sbx.files.upload(source).skipped == ("pipe",)
    assert sbx.exec("project/link").stdout == "ran\n"
    sbx.files.download("project", tmp_path / "back")
    (source / "pipe").unlink()

    def contents(folder):
        return {p.name: (p.is_symlink(), p.is_file() and p.read_bytes()) for p in folder.iterdir()}

    assert contents(tmp_path / "back") == contents(source)


def test_a_watch_sees_what_happens_after_it_opens(sbx):
    with sbx.files.watch() as changes:
        sbx.exec("mkdir seen")
        assert next(changes).path == "/workspace/seen"


def test_threads_share_a_sandbox_and_run_at_the_same_time(sbx):
    count = 24
    # Each command ends only once all have begun.
    meet = "touch here-{0}; until set -- here-*; [ $# = {1} ]; do sleep 0.1; done; echo {0}"

    def work(number):
        sbx.files.write(f"file-{number}", str(number))
        result = sbx.exec(meet.format(number, count), timeout_seconds=60)
        return int(result.stdout), int(sbx.files.read(f"file-{number}"))

    with ThreadPoolExecutor(count) as pool:
        assert list(pool.map(work, range(count))) == [(each, each) for each in range(count)]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_read_its_parent_s_answers(sbx):
    def echo(word):
        for _ in range(20):
            assert sbx.exec(["echo", word]).stdout == f"{word}\n"

    child = multiprocessing.get_context("fork").Process(target=echo, args=["child"])
    child.start()
    echo("parent")
    child.join()
    assert child.exitcode == 0
