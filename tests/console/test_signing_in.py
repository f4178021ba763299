"""The ways into the console, and what its origin lets a browser do."""

import json
import signal
import subprocess
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect

from support.server import PATIENCE_SECONDS, PROGRAMS, REPOSITORY


@pytest.fixture
def start(programs):
    with ExitStack() as processes:

        def run(*arguments, env):
            pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
            command = [PROGRAMS / "sandpen", *arguments]
            process = subprocess.Popen(command, env=env, text=True, **pipes)
            processes.enter_context(process)
            processes.callback(process.kill)
            return process

        yield run


def test_every_source_is_served_as_it_was_written_and_nothing_else_is(server):
    folder = REPOSITORY / "console"
    sources = [each for each in folder.rglob("*") if each.suffix in {".js", ".css", ".svg"}]
    assert sources
    with httpx.Client(base_url=server.url, follow_redirects=True) as http:
        for source in sources:
            answer = http.get(f"/console/static/{source.relative_to(folder)}")
            assert answer.content == source.read_bytes(), source
        for path in ["/", "/console", "/console/keys"]:
            assert http.get(path).text == (folder / "index.html").read_text()
        assert http.get("/console/static/tsconfig.json").status_code == 401


def test_the_browser_refuses_markup_and_other_origins(new_browser, server):
    page = new_browser().new_page()
    markup = "try { document.body.innerHTML = '<b></b>'; true } catch { false }"
    elsewhere = "url => fetch(url, {mode: 'no-cors'}).then(() => true, () => false)"
    other_origin = server.url.replace("127.0.0.1", "localhost") + "/v1/server"
    page.route("**/control", lambda route: route.fulfill(content_type="text/html", body="<p>"))
    page.route(other_origin, lambda route: route.fulfill(body=""))
    for path, allowed in [("/control", True), ("/console/", False)]:
        page.goto(server.url + path)
        assert page.evaluate(markup) is allowed
        assert page.evaluate(elsewhere, other_origin) is allowed


def test_a_key_signs_in_without_being_kept_and_signing_out_ends_the_session(page, server):
    page.goto(f"{server.url}/console/usage")
    for wrong, complaint in [("spn_wrong", "key"), ("two wörds", "That is not a key")]:
        page.get_by_label("API key").fill(wrong)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(complaint)
    page.get_by_label("API key").fill(f" {server.api_key} ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Usage")).to_be_visible()

    (token,) = page.evaluate("Object.values(localStorage)")
    assert token != server.api_key
    me = {"url": f"{server.url}/v1/me", "headers": {"Authorization": f"Bearer {token}"}}
    assert httpx.get(**me).status_code == 200
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert httpx.get(**me).status_code == 401


def test_the_commands_address_signs_in_once_and_leaves_the_address_bar(page, cli, server):
    address = cli("console", "--no-browser", check=True).stdout.strip()
    page.goto(address)
    expect(page.get_by_role("heading", name="Sandboxes", exact=True)).to_be_visible()
    assert page.url == f"{server.url}/console/"
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.goto(address)
    expect(page.get_by_role("alert")).to_contain_text("That ticket has been used")


def test_revoking_a_key_signs_its_console_out(visit, client, new_key):
    key = new_key()
    page = visit(key=key.secret)
    expect(page.get_by_text("No live sandboxes")).to_be_visible()
    client.keys.revoke(key.id)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


@pytest.mark.parametrize("verb", ["Approve", "Deny"])
def test_a_login_waits_for_a_click(verb, page, server, client, start, tmp_path):
    env = {**server.folder.env, "XDG_CONFIG_HOME": str(tmp_path)}
    login = start("login", server.url, "--no-browser", "--name", f"laptop-{verb}", env=env)
    code, address = (login.stderr.readline().split()[-1] for _ in range(2))
    page.goto(address)
    page.get_by_label("API key").fill(server.api_key)
    page.keyboard.press("Enter")
    for shown in [code, f"laptop-{verb}", "127.0.0.1"]:
        expect(page.get_by_text(shown, exact=True)).to_be_visible()
    assert f"laptop-{verb}" not in [key.name for key in client.keys.list()]

    page.get_by_label("Daily limit").fill("2.5")
    page.get_by_role("button", name=verb).click()
    status = login.wait(PATIENCE_SECONDS)
    saved = tmp_path / "sandpen/login.json"
    if verb == "Deny":
        expect(page.get_by_role("heading", name="Denied")).to_be_visible()
        assert (status, saved.exists()) == (125, False)
        page.goto(address)
        expect(page.get_by_role("alert")).to_be_visible()
    else:
        expect(page.get_by_role("heading", name="Approved")).to_be_visible()
        headers = {"Authorization": f"Bearer {json.loads(saved.read_text())['api_key']}"}
        key = httpx.get(f"{server.url}/v1/me", headers=headers).json()
        assert (status, key["role"], key["daily_limit_micros"]) == (0, "full", 2_500_000)


def test_the_embedded_server_is_reached_through_a_port_that_admits_no_stranger(
    page, new_home, start
):
    home = new_home()
    console = start("console", "--no-browser", env=home.env)
    address = console.stdout.readline().strip()
    page.goto(address)
    expect(page.get_by_text("No live sandboxes")).to_be_visible()
    expect(page.get_by_text("uid-0")).to_be_visible()

    with httpx.Client(transport=httpx.HTTPTransport(uds=str(home.path / "api.sock"))) as direct:
        assert direct.get("http://localhost/v1/me").status_code == 200
    with httpx.Client(base_url=address.split("/console")[0]) as stranger:
        for headers in [{}, {"Authorization": ""}, {"Connection": "Authorization"}]:
            assert stranger.get("/v1/me", headers=headers).status_code == 401
            assert stranger.post("/v1/tickets", headers=headers).status_code == 401

    console.send_signal(signal.SIGINT)
    assert console.wait(PATIENCE_SECONDS) == -signal.SIGINT
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    expect(page.get_by_text("No live sandboxes")).to_be_visible()


@pytest.mark.slow
def test_a_page_recovers_when_its_server_comes_back(page, start_server, cli):
    server = start_server()
    page.goto(cli("console", "--no-browser", env=server.env, check=True).stdout.strip())
    expect(page.get_by_text("No live sandboxes")).to_be_visible()
    server.stop()
    expect(page.get_by_role("alert")).to_be_visible()
    server.start()
    expect(page.get_by_role("alert")).to_be_hidden()
