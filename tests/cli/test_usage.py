"""Help, mistakes on the command line, and finding the server."""

import json
import re
import shlex
import shutil
import socket
import subprocess
from contextlib import closing

import pytest

from support.server import PROGRAMS, REPOSITORY

EMPTY_PAGE = (200, {"items": [], "next_cursor": None})


def test_every_command_has_help_with_an_example_and_is_in_the_manual(cli):
    manual = (REPOSITORY / "docs/cli.md").read_text()
    commands = re.findall(r"^  (\w+)  +[A-Z]", cli("--help", check=True).stdout, re.MULTILINE)
    assert {"run", "serve", "cp"} <= set(commands)
    for command in commands:
        text = cli(command, "--help", check=True).stdout
        assert text == cli("help", command).stdout
        assert command in shlex.split(text.split("Example:")[1])
        assert f"`{command}" in manual
        for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE):
            assert re.search(rf"{option}\b(?!-)", manual), f"{command} {option}"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Usage"),
        (["lss"], 'no command "lss"'),
        (["ls", "--jso"], "no option --jso"),
        (["ls", "-az"], "no option -z"),
        (["ls", "extra"], 'did not expect "extra"'),
        (["ls", "--json=yes"], "takes no value"),
        (["create", "--name"], "needs a value"),
        (["create", "--name="], "cannot be empty"),
        (["create", "--name", "\udcff"], r'"\xff" is not UTF-8'),
        (["create", "--memory-mib", "1G"], 'not "1G"'),
        (["create", "--vcpu", "-1"], "whole number"),
        (["create", "--vcpu", "9" * 30], "whole number"),
        (["create", "--label", "=x"], "KEY=VALUE"),
        (["run"], "needs [--] COMMAND"),
        (["run", "-c", "echo", "a"], "one argument"),
        (["run", "echo", "\udcff"], "not UTF-8"),
        (["exec", "only"], "needs SANDBOX"),
        (["exec", "", "true"], "empty argument"),
        (["cp", "a:x", ""], "empty argument"),
        (["cp", "a", "b"], "one SANDBOX:PATH"),
        (["cp", "a:x", "b:y"], "one local path"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_sent(scripted_cli, scripted, arguments, cause):
    refused = scripted_cli(EMPTY_PAGE, *arguments)
    assert (refused.returncode, refused.stdout) == (125, "")
    assert cause in refused.stderr
    assert scripted.requests == []


def test_dev_refuses_an_address_that_is_not_loopback(cli, new_home):
    refused = cli("serve", "--dev", "--api-addr", "0.0.0.0:bad", env=new_home().env)
    assert refused.returncode == 125
    assert "--dev does not listen" in refused.stderr


def test_options_are_written_in_any_usual_way(scripted_cli, scripted):
    words = "create --vcpu=1 --vcpu 3 -la=b=c -l d= --env K=V"
    scripted_cli((201, {"id": "x"}), *words.split(), check=True)
    expected = {"vcpu": 3, "labels": {"a": "b=c", "d": ""}, "env": {"K": "V"}}
    assert json.loads(scripted.requests[0].body) == expected


def test_a_name_stays_one_segment_of_the_path(scripted_cli, scripted):
    scripted_cli((200, {}), "stop", "../a?b#c d", "..")
    paths = [request.path for request in scripted.requests]
    assert paths == ["/v1/sandboxes/..%2Fa%3Fb%23c%20d", "/v1/sandboxes/.."]


@pytest.mark.parametrize("url", ["127.0.0.1:1", "file:///", "http://", "http://u:pw@127.0.0.1:1"])
def test_a_bad_address_is_refused_without_being_repeated(cli, url):
    refused = cli("ls", env={"SANDPEN_URL": url})
    assert refused.returncode == 125
    assert "SANDPEN_URL is not" in refused.stderr
    assert "pw" not in refused.stderr


def test_a_key_may_have_blanks_around_it_but_cannot_add_a_header(cli, server):
    padded = cli("ls", env=server.env | {"SANDPEN_API_KEY": f" {server.api_key}\r\n"})
    assert padded.returncode == 0, padded.stderr
    split = cli("ls", env=server.env | {"SANDPEN_API_KEY": f"{server.api_key}\r\nX: y"})
    assert "characters that no key has" in split.stderr
    assert cli("ls", env=server.env | {"SANDPEN_API_KEY": "spn_wrong"}).returncode == 125


def test_a_proxy_is_not_used_for_this_machine(cli, server, scripted):
    scripted.requests.clear()
    for url in (server.url, server.socket_url):
        cli("ls", env=server.env | {"SANDPEN_URL": url, "http_proxy": scripted.url}, check=True)
    assert scripted.requests == []


def test_a_server_that_is_down_is_named(cli):
    with closing(socket.socket()) as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        failed = cli("ls", env={"SANDPEN_URL": url})
    assert failed.returncode == 125
    assert f"Cannot connect to {url}" in failed.stderr


@pytest.mark.parametrize("answer", [(200, b"<html>"), (502, b"Bad gateway"), (200, {"items": 1})])
def test_an_answer_that_is_not_sandpens_is_named(scripted_cli, answer):
    failed = scripted_cli(answer, "ls")
    assert failed.returncode == 125
    assert "not one that Sandpen gives" in failed.stderr


def test_root_starts_the_embedded_server_even_at_a_long_path(cli, new_home):
    home = new_home(prefix="sandpen-test-" + "long " * 25)
    ran = cli("run", "--image", "minimal", "echo", "hello", env=home.env)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "hello\n", "")
    assert home.pid("server")


def test_another_user_is_told_to_run_setup(new_home):
    home = new_home()
    program = shutil.copy(PROGRAMS / "sandpen", home.path)
    for arguments, advice in [("ls", "sudo sandpen setup"), ("setup", f"sudo {program} setup")]:
        refused = subprocess.run(
            [program, arguments], env=home.env, user=65534, capture_output=True, text=True
        )
        assert refused.returncode == 125
        assert advice in refused.stderr
    assert not home.pid("server")
