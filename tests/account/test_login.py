"""`sandpen login`, the saved login, and the sessions of browsers."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from sandpen import Client
from support.account import query, refused, unique
from support.api import code_of, connect
from support.scripted_server import ScriptedServer
from support.server import PROGRAMS, wait_until

NO_KEY = {"Authorization": ""}


@pytest.fixture
def server(start_server):
    """One for each test, as the rate limits are."""
    return start_server()


@pytest.fixture
def owner(server):
    with server.client() as client:
        yield client


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return tmp_path / "config/sandpen/login.json"


def sandpen(*arguments):
    command = [PROGRAMS / "sandpen", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


@pytest.fixture
def begin_login(server, saved, tmp_path, monkeypatch):
    """Starts `sandpen login`, and gives it with the address that it opened and its code."""
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\nprintf %s "$1" >"$0.part" && mv "$0.part" "$0.url"\n')
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    with ExitStack() as stack:

        def begin():
            command = [PROGRAMS / "sandpen", "login", server.url + "/"]
            login = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            stack.enter_context(login)
            stack.callback(login.kill)
            code = re.search(r"Your code is (\S+)", login.stderr.readline())[1]
            wait_until(browser.with_suffix(".url").exists, "the browser opens")
            return login, browser.with_suffix(".url").read_text(), code

        yield begin


def test_an_approved_login_serves_the_cli_and_the_sdk_until_logout(
    server, owner, saved, begin_login
):
    login, page, code = begin_login()
    assert page == f"{server.url}/console/login#{code}"
    approve = [PROGRAMS / "sandpen", "key", "approve", code.lower().replace("-", "")]
    subprocess.run([*approve, "--project", "billing"], env=server.env, check=True)
    assert login.wait(30) == 0
    assert (saved.stat().st_mode & 0o777, saved.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert json.loads(saved.read_text())["api_key"] not in login.stderr.read()

    with Client() as client:
        key = client.keys.me()
    assert (key.role, key.project) == ("full", "billing")
    assert key.id in sandpen("key", "me").stdout
    assert sandpen("logout").stderr == ""
    assert not saved.exists()
    assert owner.keys.get(key.id).state == "revoked"


def test_a_denied_login_saves_nothing(owner, saved, begin_login):
    login, _, code = begin_login()
    owner.keys.deny(code)
    with refused("not_found"):
        owner.keys.approve(code)
    assert login.wait(30) == 125
    assert "was denied" in login.stderr.read()
    assert not saved.exists()


def test_a_login_gives_its_key_once_and_only_for_the_device_code(server, owner, api):
    login = api.post("/v1/logins", json={"name": "laptop"}, headers=NO_KEY).json()

    def claim(device_code=login["device_code"]):
        return api.post("/v1/logins/claim", json={"device_code": device_code}, headers=NO_KEY)

    assert claim().json() == {"key": None}
    shown = api.get(f"/v1/logins/{login['code']}").json()
    assert (shown["name"], shown["address"]) == ("laptop", "127.0.0.1")
    with refused("invalid_request"):
        owner.keys.approve(login["code"], role="king")
    key = api.post(f"/v1/logins/{login['code']}/approve", json={"role": "read-only"}).json()
    assert "secret" not in key
    assert code_of(claim(login["code"])) == "not_found"
    assert api.get("/v1/me", headers={"Authorization": f"Bearer {key['id']}"}).status_code == 401

    with ThreadPoolExecutor(8) as pool:
        (won,) = (a for a in pool.map(lambda _: claim(), range(8)) if a.is_success)
    with Client(server.url, won.json()["key"]["secret"]) as laptop:
        assert laptop.keys.me().role == "read-only"


def test_a_login_expires(server, owner, api):
    login = api.post("/v1/logins", json={"name": "laptop"}).json()
    query(server, "UPDATE logins SET expires_at = expires_at - 600000")
    with refused("not_found"):
        owner.keys.approve(login["code"])
    claim = api.post("/v1/logins/claim", json={"device_code": login["device_code"]})
    assert code_of(claim) == "not_found"


def test_guessing_codes_and_flooding_logins_are_rate_limited(api):
    begun = [api.post("/v1/logins", json={"name": "x"}, headers=NO_KEY) for _ in range(15)]
    assert [each.status_code for each in begun[:10]] == [201] * 10
    assert 429 in [each.status_code for each in begun[10:]]
    right = f"/v1/logins/{begun[0].json()['code']}"
    assert all(api.get(right).is_success for _ in range(10))
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda i: api.get(f"/v1/logins/{i}").status_code, range(20)))
    assert sorted(statuses) == [404] * 5 + [429] * 15
    assert code_of(api.post(f"{right}/approve")) == "too_many_requests"
    assert code_of(api.post("/v1/session", json={"ticket": "x" * 5000})) == "too_large"


def test_a_ticket_signs_one_browser_in_as_its_maker(server, owner, api):
    key = owner.keys.create(unique("viewer"), role="read-only")

    def make_ticket():
        with connect(server, key.secret) as maker:
            return maker.post("/v1/tickets").json()["token"]

    def trade(ticket):
        return api.post("/v1/session", json={"ticket": ticket}, headers=NO_KEY)

    def status_with(token):
        return api.get("/v1/me", headers={"Authorization": f"Bearer {token}"}).status_code

    ticket = make_ticket()
    assert status_with(ticket) == 401
    token = trade(ticket).json()["token"]
    assert [trade(used).status_code for used in (ticket, token, key.secret)] == [401] * 3
    with connect(server, token) as browser:
        assert browser.get("/v1/me").json()["id"] == key.id
        assert code_of(browser.post("/v1/sandboxes")) == "read_only_key"
        assert code_of(browser.post("/v1/tickets")) == "forbidden"
        browser.delete("/v1/session").raise_for_status()
    assert (status_with(token), status_with(key.secret)) == (401, 200)

    stale, token = make_ticket(), trade(make_ticket()).json()["token"]
    query(server, "UPDATE passes SET expires_at = expires_at - 60000")
    assert (trade(stale).status_code, status_with(token)) == (401, 200)
    owner.keys.revoke(key.id)
    assert status_with(token) == 401


def save(path, content, mode=0o600):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    path.chmod(mode)


def test_the_saved_key_goes_only_to_its_own_server(server, saved, monkeypatch):
    text = json.dumps({"version": 1, "url": server.url, "api_key": server.api_key}, indent=2)
    save(saved, text.replace("\n", "\r\n").encode("utf-8-sig"))
    monkeypatch.setenv("SANDPEN_URL", server.url + "/")
    with Client() as client:
        assert client.keys.me().id in sandpen("key", "me").stdout

    with closing(ScriptedServer()) as other:
        other.answer = lambda request: (200, {"items": [], "next_cursor": None})
        monkeypatch.setenv("SANDPEN_URL", other.url)
        with Client() as client:
            client.sandboxes.list()
        sandpen("ls")
        assert [request.headers.get("Authorization") for request in other.requests] == [None] * 2


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [
        ({"version": 1, "url": "unix:/dev/null", "api_key": "k"}, 0o640, "open to other users"),
        ({"version": 2}, 0o600, "later release"),
        ({"version": 1, "url": 5, "api_key": "k"}, 0o600, "is not UTF-8 JSON"),
        (b"", 0o600, "is not UTF-8 JSON"),
        ("{}".encode("utf-16"), 0o600, "is not UTF-8 JSON"),
    ],
)
def test_a_bad_saved_login_is_named_and_never_passed_over(programs, saved, content, mode, cause):
    save(saved, content, mode)
    with refused("invalid_request") as caught:
        Client()
    assert cause in caught.value.message
    assert caught.value.message in sandpen("ls").stderr
