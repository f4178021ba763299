"""`sandpen env`."""

import subprocess

import pytest


def evaluate(server, *flags, **changes):
    env = {k: v for k, v in (server.env | changes).items() if v is not None}
    printed = server.cli("env", *flags, env=env, check=True).stdout
    shown = subprocess.check_output(["sh", "-c", 'eval "$1"; env -0', "sh", printed], env={})
    return dict(line.split("=", 1) for line in shown.decode().split("\0") if line)


def test_values_stay_text(server):
    key = "it's$(id)`id`\\"
    settings = evaluate(server, SANDPEN_API_KEY=key)
    assert (settings["SANDPEN_URL"], settings["SANDPEN_API_KEY"]) == (server.url, key)


def test_on_the_servers_machine_it_makes_a_key_and_then_keeps_it(server, internet):
    local = {"SANDPEN_URL": None, "SANDPEN_API_KEY": None}
    settings = internet.host.call(evaluate, server, "--e2b", **local)
    assert settings["E2B_API_URL"] == settings["E2B_VOLUME_API_URL"] == server.url
    key = settings["E2B_API_KEY"]
    again = internet.host.call(evaluate, server, "--e2b", E2B_API_KEY=key, **local)
    assert again["E2B_API_KEY"] == key != server.api_key


@pytest.mark.slow
def test_a_failure_still_keeps_the_sdks_from_the_cloud(start_server):
    done = start_server("--api-addr", "none").cli("env", "--e2b")
    assert done.returncode == 125
    assert "--api-addr" in done.stderr
    assert "export E2B_DOMAIN='sandpen.invalid'" in done.stdout
