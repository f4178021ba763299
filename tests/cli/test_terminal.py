"""What the CLI does on a terminal."""

import fcntl
import os
import select
import struct
import termios
import threading

import pytest

from support.server import PATIENCE_SECONDS


class Terminal:
    def __init__(self):
        self.outer, self.inner = os.openpty()
        self.resize(30, 100)
        self.as_controlling = {
            **dict.fromkeys(["stdin", "stdout", "stderr"], self.inner),
            "start_new_session": True,
            "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        }

    def resize(self, rows, columns):
        fcntl.ioctl(self.outer, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.outer, keys.encode())

    def expect(self, text):
        seen = b""
        while not seen.endswith(text.encode()):
            assert select.select([self.outer], [], [], PATIENCE_SECONDS)[0], seen
            seen += os.read(self.outer, 1)

    def settings(self):
        return termios.tcgetattr(self.inner)


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    os.close(opened.outer)
    os.close(opened.inner)


def test_a_shell_has_the_terminals_size_keys_and_exit_code(start_cli, sbx, terminal):
    before = terminal.settings()
    shell = start_cli("shell", sbx.id, **terminal.as_controlling)
    terminal.expect("$ ")
    terminal.type("stty size\r")
    terminal.expect("30 100")
    terminal.resize(41, 123)
    terminal.type("stty size; sh -c 'echo $((6 * 7)); exec sleep 600'\r")
    terminal.expect("41 123")
    terminal.expect("42")
    terminal.type("\x03")
    terminal.expect("$ ")
    terminal.type("exit 7\r")
    assert shell.wait(PATIENCE_SECONDS) == 7
    assert terminal.settings() == before


@pytest.mark.parametrize("ending", ["signal", "stop"])
def test_the_terminal_is_put_back_however_the_shell_ends(start_cli, sbx, terminal, ending):
    before = terminal.settings()
    shell = start_cli("shell", sbx.id, **terminal.as_controlling)
    terminal.expect("$ ")
    assert terminal.settings() != before
    (shell.terminate if ending == "signal" else sbx.stop)()
    shell.wait(PATIENCE_SECONDS)
    assert terminal.settings() == before


HOSTILE = r"printf 'a\033]52;c;aGk=\007\302\233\tb\342\202'; sleep .2; printf '\254\n\342'"


@pytest.mark.parametrize("redirect", ["", " >&2"])
def test_output_stays_text_on_a_terminal(start_cli, sbx, terminal, redirect):
    script = f"{{ {HOSTILE}; }}{redirect}"
    ran = start_cli("exec", sbx.id, "-c", script, **terminal.as_controlling)
    terminal.expect("a\\x1b]52;c;aGk=\\x07\\xc2\\x9b\tb€\r\n\\xe2")
    assert ran.wait(PATIENCE_SECONDS) == 0


def test_a_cells_output_and_traceback_stay_text_on_a_terminal(start_cli, new_sandbox, terminal):
    code = "print(chr(27) + '[2J'); raise ValueError(chr(27) + ']0;title')"
    ran = start_cli("cell", new_sandbox(image="default").id, code, **terminal.as_controlling)
    terminal.expect("\\x1b[2J")
    terminal.expect("ValueError: \\x1b]0;title")
    assert ran.wait(PATIENCE_SECONDS) == 1


def test_a_pipe_and_a_lent_terminal_get_output_unchanged(cli, start_cli, sbx, terminal):
    assert cli("exec", sbx.id, "printf", r"\033[2J").stdout == "\x1b[2J"
    ran = start_cli("exec", sbx.id, "--tty", "printf", r"\033[2J", **terminal.as_controlling)
    terminal.expect("\x1b[2J")
    assert ran.wait(PATIENCE_SECONDS) == 0


def test_without_a_terminal_a_shell_reads_its_script(cli, sbx):
    ran = cli("shell", sbx.id, input="echo $((6 * 7)); test -t 0")
    assert (ran.returncode, ran.stdout) == (1, "42\n")


def test_a_long_build_shows_progress_and_can_be_interrupted(start_cli, scripted, terminal):
    over = threading.Event()

    def answer(request):
        if request.path.endswith("/build"):
            over.wait(PATIENCE_SECONDS)
        return 409, {"error": {"code": "image_not_built", "message": "missing"}}

    scripted.answer = answer
    create = start_cli("create", env={"SANDPEN_URL": scripted.url}, **terminal.as_controlling)
    terminal.expect("0:00  Waiting for the build")
    create.terminate()
    assert create.wait(PATIENCE_SECONDS / 2) < 0
    terminal.expect("\r\x1b[K")
    over.set()
