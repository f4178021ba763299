"""The plain functions that agents call."""

import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sandpen._text import printable
from sandpen.tools import _outputs, _wording, sandbox_tools
from support.server import BRIEF_SECONDS, wait_until


def test_names_order_and_arguments(scripted):
    tools = sandbox_tools(scripted.sandbox(), prefix="runtime")
    assert [(tool.__name__, list(inspect.signature(tool).parameters)) for tool in tools] == [
        ("runtime_exec", ["command", "cwd", "timeout_seconds"]),
        ("runtime_read_file", ["path"]),
        ("runtime_write_file", ["path", "content"]),
        ("runtime_list_files", ["path", "depth"]),
    ]
    assert all(inspect.isfunction(tool) and tool.__doc__ for tool in tools)


def test_a_wrong_sandbox_or_prefix_is_refused_at_once(scripted):
    with pytest.raises(TypeError, match="need a Sandbox"):
        sandbox_tools("my-sandbox")
    with pytest.raises(ValueError, match="letters, digits"):
        sandbox_tools(scripted.sandbox(), prefix="my sandbox")


def test_the_four_tools_work_together(sbx):
    run, read, write, list_files = sandbox_tools(sbx)
    assert list_files(None, None) == "(empty folder)"
    assert write("app/a.py", "print('é')\n") == "Wrote 12 bytes to /workspace/app/a.py."
    assert read("app/a.py") == "print('é')\n"
    assert run("python3 a.py", "app", None) == "Exit code: 0\nstdout:\né"
    assert run("echo no >&2; exit 3", "", 0) == "Exit code: 3\nstderr:\nno"
    assert run("ln -s app link") == "Exit code: 0\n(no output)"
    assert list_files(depth=2).splitlines() == [
        "/workspace/app/",
        "/workspace/app/a.py (12 bytes)",
        "/workspace/link -> app",
    ]
    assert read("missing").startswith("Error: ")


def test_a_ceiling_is_explained(new_sandbox):
    run = sandbox_tools(new_sandbox(memory_mib=128))[0]
    answer = run("echo begun; sleep 60", timeout_seconds=BRIEF_SECONDS)
    assert f"killed after {BRIEF_SECONDS} seconds" in answer and "begun" in answer
    assert "128 MiB" in run("""python3 -c 'd = b"x" * (300 << 20)'""")


def test_long_answers_are_cut_and_say_so(sbx):
    run, read, _, list_files = sandbox_tools(sbx)
    answers = [
        run("seq 100000 | tee long; seq 100000 >&2; mkdir many; cd many; touch {1..300}"),
        read("long"),
        list_files("many"),
        run("head -c 100000 /dev/zero"),
    ]
    assert all(len(answer) <= _wording.MAX_CHARACTERS for answer in answers)
    assert answers[0].count("bytes omitted") == 2 and answers[0].endswith("\n100000")
    assert "sed -n '3822,+200p'" in answers[1] and "\n3821\n" in answers[1]
    assert "Cut after 200 entries" in answers[2]


def test_terminal_codes_never_pass(sbx):
    run = sandbox_tools(sbx)[0]
    answer = run(r"printf '\033[31mred\033[0m\r\n\033]0;title\007'")
    assert answer == "Exit code: 0\nstdout:\nred\n\\x1b]0;title\\x07"


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b"", "(empty file)"),
        (b"\xef\xbb\xbfa\r\nb", "a\nb\n[The file has CRLF line ends.]"),
        ("é".encode("utf-16"), "é\n[The file is in UTF-16.]"),
        (b"caf\xe9", "caf\ufffd"),
        (b"\x89PNG\0", "This is a binary file. Look at it with a command."),
    ],
)
def test_files_as_people_save_them(content, text):
    assert _wording.file(content) == text


def test_a_cut_file_ends_on_a_whole_character():
    assert "\ufffd" not in _wording.file(("a" + "€" * _wording.FILE_BYTES).encode())


JUNK = (
    st.none()
    | st.integers()
    | st.floats()
    | st.lists(st.integers(), max_size=1)
    | st.sampled_from(["", "\0", "\ud800", "\x1b[2J", "a" * 100_000, ".", "5", "true", "é/é"])
)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(which=st.integers(0, 3), arguments=st.lists(JUNK, max_size=4))
def test_no_arguments_make_a_tool_raise(sbx, which, arguments):
    answer = sandbox_tools(sbx)[which](*arguments)
    assert 0 < len(answer) <= _wording.MAX_CHARACTERS
    assert answer == printable(answer)
    assert not answer.startswith("STOP")


def test_one_set_takes_turns_but_two_sets_do_not_wait_for_each_other(sbx):
    run, read, _, _ = sandbox_tools(sbx)
    with ThreadPoolExecutor() as pool:
        pool.submit(run, "until [ -e go ]; do sleep 0.05; done; echo done >result", None, 60)
        wait_until(sbx.processes, "the command runs")
        reading = pool.submit(read, "result")
        sandbox_tools(sbx)[0]("sleep 0.2; touch go")
        assert reading.result() == "done\n"


def test_every_tool_says_stop_once_the_sandbox_is_gone(sbx):
    run, read, write, list_files = sandbox_tools(sbx)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, "sleep 60")
        wait_until(sbx.processes, "the command runs")
        sbx.stop()
    assert running.result().startswith("STOP. The sandbox is gone")
    for answer in (run("true"), read("a"), write("a", "b"), list_files()):
        assert answer.startswith("STOP. The sandbox is gone, with its files: it was stopped.")


def test_the_tools_say_stop_when_the_server_is_gone(scripted):
    run = sandbox_tools(scripted.sandbox())[0]
    scripted.answer = lambda request: None
    assert run("true").startswith("STOP. The sandbox's server cannot be reached.")


def test_download_to_copies_the_outputs_folder_and_nothing_else(sbx, tmp_path):
    run, _, write, _ = sandbox_tools(sbx, download_to=tmp_path)
    assert "/workspace/outputs" in run.__doc__
    assert "/workspace/outputs" not in sandbox_tools(sbx)[0].__doc__
    assert "copied" not in write("main.py", "private")
    assert "was copied" in write("outputs/report.md", "first")
    assert "copied" not in run("true")
    assert "except up" in run("cd outputs; echo 1,2 >data.csv; echo last >report.md; ln -s .. up")
    sbx.stop()
    files = {
        path.relative_to(tmp_path).as_posix(): path.read_text() for path in tmp_path.glob("*/*")
    }
    assert files == {"outputs/data.csv": "1,2\n", "outputs/report.md": "last\n"}
    assert [path.name for path in tmp_path.iterdir()] == ["outputs"]


def test_download_to_cannot_be_made_to_fill_the_disk(sbx, tmp_path, monkeypatch):
    monkeypatch.setattr(_outputs, "MAX_BYTES", 1000)
    run = sandbox_tools(sbx, download_to=tmp_path)[0]
    make = "rm -rf outputs; mkdir outputs; head -c {} /dev/zero >outputs/{}".format
    answers = [run(make(size, name)) for name, size in enumerate([1001, 900, 900, 900])]
    assert ["was copied" in answer for answer in answers] == [False, True, True, False]
    assert "folder is full" in answers[-1]
