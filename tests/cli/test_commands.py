"""run and exec."""

import json
import os
import random
import signal
from datetime import datetime, timedelta, timezone

import pytest

from support.server import PATIENCE_SECONDS, wait_until


@pytest.fixture
def throwaway(client):
    """The words that begin a `run`, and a function that describes its sandbox."""
    mark = os.urandom(4).hex()
    words = ["run", "--image", "minimal", "--label", f"test={mark}"]
    return words, lambda: client.sandboxes.list(state="all", labels={"test": mark})[0]


def test_run_passes_on_the_streams_and_exit_code_and_leaves_nothing(cli, throwaway):
    words, sandbox = throwaway
    ran = cli(*words, "sh", "-c", "tr a-z A-Z; echo oops >&2; exit 3", input="quiet")
    assert (ran.returncode, ran.stdout, ran.stderr) == (3, "QUIET", "oops\n")
    assert sandbox().stop_reason == "requested"


@pytest.mark.parametrize("size", [0, 1, 2, 3, 20_000_001])
def test_bytes_pass_through_unchanged(cli, sbx, size):
    data = random.Random(size).randbytes(size)
    ran = cli("exec", sbx.id, "cat", input=data)
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert ran.stdout == data


def test_a_command_need_not_read_its_input(cli, sbx):
    with open("/dev/zero") as endless:
        for script in ["true", "exec <&-; sleep 0.2", "head -c 1 >/dev/null"]:
            ran = cli("exec", sbx.id, "-c", script, stdin=endless)
            assert (ran.returncode, ran.stderr) == (0, "")


def test_input_that_cannot_be_read_is_not_taken_for_its_end(cli, sbx, tmp_path):
    folder = os.open(tmp_path, os.O_RDONLY)
    ran = cli("exec", sbx.id, "-c", "cat; echo whole", stdin=folder)
    os.close(folder)
    assert (ran.returncode, ran.stdout) == (125, "")
    assert "reading standard input" in ran.stderr


def test_input_and_output_flow_while_the_command_runs(start_cli, sbx):
    cat = start_cli("exec", sbx.id, "cat", bufsize=0)
    for line in (b"one\n", b"two\n"):
        cat.stdin.write(line)
        assert cat.stdout.readline() == line


def test_arguments_are_not_read_as_options_or_by_a_shell(cli, sbx):
    ran = cli("exec", sbx.id, "printf", "[%s]", "--help", "--", "$HOME; *", "")
    assert ran.stdout == "[--help][--][$HOME; *][]"


def test_options_set_the_folder_user_and_variables(cli, sbx):
    ran = cli("exec", "-u", "root", sbx.id, "-w/tmp", "-e", "A=b c", "-c", "echo $A $USER $PWD")
    assert ran.stdout == "b c root /tmp\n"


def test_json_gives_the_result_in_place_of_the_output(cli, sbx):
    ran = cli("exec", sbx.id, "--json", "-c", r"cat; printf '\0'; exit 4", input="in")
    result = json.loads(ran.stdout)
    assert (ran.returncode, result["exit_code"], result["stdout"]) == (4, 4, "in\0")


def test_exit_codes_tell_a_timeout_from_sandpens_errors(cli, sbx):
    timed_out = cli("exec", sbx.id, "--timeout", 1, "-c", "echo begun; sleep 60")
    assert (timed_out.returncode, timed_out.stdout) == (124, "begun\n")
    assert "time" in timed_out.stderr
    assert cli("exec", sbx.id, "nosuchtool-x").returncode == 127
    assert cli("exec", "no-such", "true").returncode == 125


def test_a_limit_that_was_hit_is_named(cli, throwaway):
    ran = cli(*throwaway[0], "--memory-mib", 128, "python3", "-c", "d = b'x' * (300 << 20)")
    assert ran.returncode == 137
    assert "memory" in ran.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_throwaway_sandbox(start_cli, throwaway, number):
    words, sandbox = throwaway
    # The tests may have been started with the signal ignored, as a background job is.
    run = start_cli(*words, "yes", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    run.stdout.readline()
    run.send_signal(number)
    assert run.wait(PATIENCE_SECONDS) == -number
    assert (run.stderr.read(), sandbox().stop_reason) == (b"", "requested")


def test_a_reader_that_leaves_stops_the_throwaway_sandbox(start_cli, throwaway):
    words, sandbox = throwaway
    run = start_cli(*words, "yes")
    run.stdout.close()
    assert run.wait(PATIENCE_SECONDS) == -signal.SIGPIPE
    assert (run.stderr.read(), sandbox().stop_reason) == (b"", "requested")


def test_the_lease_of_a_throwaway_sandbox_is_short_and_renewed(start_cli, throwaway, cli):
    words, sandbox = throwaway
    run = start_cli(*words, "-c", "echo; sleep 600")
    run.stdout.readline()
    first = sandbox().expires_at
    wait_until(lambda: sandbox().expires_at > first, "the lease is renewed", 20)
    run.kill()
    assert sandbox().expires_at < datetime.now(timezone.utc) + timedelta(seconds=31)
    cli("stop", sandbox().id, check=True)


def test_ending_exec_kills_the_command_but_not_the_sandbox(start_cli, sbx):
    command = start_cli("exec", sbx.id, "-c", "echo; sleep 600")
    command.stdout.readline()
    command.terminate()
    wait_until(lambda: not sbx.processes(), "the command has ended")
    assert sbx.exec(["true"]).exit_code == 0


def test_a_sandbox_stopped_under_a_command_is_an_error(start_cli, sbx):
    command = start_cli("exec", sbx.id, "-c", "echo; sleep 600")
    command.stdout.readline()
    sbx.stop()
    assert command.wait(PATIENCE_SECONDS) == 125
    assert b"stopped" in command.stderr.read()


def test_a_stream_without_an_end_is_not_a_success(scripted_cli):
    ran = scripted_cli((200, b'{"type":"stdout","data":"YQ=="}\n'), "exec", "x", "true")
    assert (ran.returncode, ran.stdout) == (125, "a")
