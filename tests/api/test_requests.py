"""Authentication, bad input, paging and Idempotency-Key."""

import re
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from support.api import code_of, connect, permissions


@pytest.mark.parametrize("authorization", [None, "Bearer", "Bearer spn_wrong", "Basic cm9vdDo="])
def test_no_route_answers_over_tcp_without_a_key(server, authorization):
    headers = {"Authorization": authorization} if authorization else {}
    with httpx.Client(base_url=server.url, headers=headers, trust_env=False) as client:
        for route in (route for route, needs in permissions().items() if needs != "PUBLIC"):
            answer = client.request(route.method, re.sub(r"\{\w+\}", "x", route.path))
            assert (answer.status_code, code_of(answer)) == (401, "unauthorized"), route


def test_the_owners_key_is_stored_only_as_a_hash(server):
    stored = [path for path in server.home.glob("server/*") if path.is_file()]
    stored += server.home.glob("*.log")
    assert any(path.name == "sandpen.db" for path in stored)
    assert not any(server.api_key.encode() in path.read_bytes() for path in stored)


def test_the_owners_key_lasts_until_it_is_reset(start_server):
    server = start_server()
    first = server.api_key
    server.stop()
    server.start()
    assert "Owner key" not in (server.home / "stdout.txt").read_text()
    server.stop()
    server.api_key = None
    server.start("--reset-owner-key")
    with connect(server, first) as old, connect(server) as new:
        assert code_of(old.get("/v1/server")) == "unauthorized"
        assert new.get("/v1/server").is_success


def test_the_server_has_given_up_root(server):
    lines = Path(f"/proc/{server.process.pid}/status").read_text().splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert "0" not in status["Uid"] + status["Gid"] + status["Groups"]
    assert int(status["CapPrm"][0], 16) == 0
    assert status["NoNewPrivs"] == ["1"]


def test_a_database_from_a_later_release_is_refused_and_left_alone(start_server):
    server = start_server()
    server.stop()
    database = server.home / "server/sandpen.db"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 9999")
    before = database.read_bytes()
    with pytest.raises(AssertionError, match="The database has format 9999"):
        server.start()
    assert database.read_bytes() == before


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not JSON"),
        (b"[]", "must be a JSON object"),
        (b'{"name": "\xff"}', "not JSON in UTF-8"),
        (b'{"vcpu": 1, "vcpu": 2}', "duplicate"),
        (b'{"env": ' + b"[" * 5000, "depth"),
        (b'{"memory": 128}', 'no field "memory"'),
        (b'{"vcpu": "2"}', "vcpu must be a whole number"),
        (b'{"vcpu": 1.5}', "vcpu must be a whole number"),
        (b'{"vcpu": -1}', "vcpu must be a whole number"),
        (b'{"vcpu": 0}', "vcpu must be from 1 to 256"),
        (b'{"memory_mib": 4294967424}', "memory_mib must be from 32"),
        (b'{"timeout_seconds": 0}', "timeout_seconds must be from 1"),
        (b'{"timeout_seconds": 1e300}', "timeout_seconds must be"),
        (b'{"name": "a/b"}', "cannot be a sandbox's name"),
        (b'{"name": "sbx-0000000000000001"}', "cannot be a sandbox's name"),
        (b'{"name": "a\\u0000b"}', "no NUL"),
        (b'{"labels": {"a": 1}}', "label a must be a string"),
        (b'{"env": {"A=B": "c"}}', "name of a variable"),
        (b'{"isolation": "none"}', "isolation must be"),
        (b'{"on_lease_end": "never"}', "on_lease_end must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_its_cause(api, body, cause):
    answer = api.post("/v1/sandboxes?build=false", content=body)
    assert (answer.status_code, code_of(answer)) == (400, "invalid_request")
    assert cause in answer.json()["error"]["message"]


@pytest.mark.parametrize(
    "query",
    [
        "limit=0",
        "limit=x",
        "limit=1&limit=2",
        "cursor=-1",
        "state=x",
        "label=x",
        "x=1",
        "label=a=%00",
    ],
)
def test_a_bad_query_is_refused(api, query):
    assert code_of(api.get(f"/v1/sandboxes?{query}")) == "invalid_request"


def test_a_body_saved_by_a_windows_editor_works(api, sbx):
    body = '\ufeff{\r\n  "command": "echo hi", "cwd": null, "timeout_seconds": 30.0\r\n}\r\n'
    assert api.post(f"/v1/sandboxes/{sbx.id}/exec", content=body).json()["stdout"] == "hi\n"


@pytest.mark.parametrize(
    "body",
    [
        {"command": "x" * (128 << 10)},
        {"command": ["x" * 100_000] * 11},
        {"command": [""] * 200_001},
        {"command": "true", "env": {"A": "x" * (128 << 10)}},
        {"command": "true", "stdin": "x" * (32 << 20)},
    ],
    ids=["script", "arguments", "values", "variable", "body"],
)
def test_a_command_past_a_limit_is_refused_and_not_recorded(api, sbx, body):
    assert code_of(api.post(f"/v1/sandboxes/{sbx.id}/exec", json=body)) == "too_large"
    assert api.get(f"/v1/sandboxes/{sbx.id}/commands").json()["items"] == []


def test_unknown_routes_and_methods_say_what_there_is(api):
    assert code_of(api.get("/v1/nothing")) == "not_found"
    assert code_of(api.get("/v1/sandboxes/%FF%1B")) == "not_found"
    answer = api.patch("/v1/sandboxes")
    assert (answer.status_code, answer.headers["Allow"]) == (405, "POST, GET")


def test_pages_give_each_item_once_while_more_are_added(api, sbx):
    for number in range(5):
        sbx.exec(["echo", str(number)])
    seen, query = [], {"limit": 2}
    while True:
        page = api.get(f"/v1/sandboxes/{sbx.id}/commands", params=query).json()
        seen += [item["command"][1] for item in page["items"]]
        sbx.exec(["echo", "late"])
        if not page["next_cursor"]:
            break
        query["cursor"] = page["next_cursor"]
    assert seen == ["4", "3", "2", "1", "0"]


def test_a_repeated_write_is_done_once_even_while_the_first_is_under_way(api, sbx):
    headers = {"Idempotency-Key": str(uuid.uuid4())}

    def run(command):
        return api.post(f"/v1/sandboxes/{sbx.id}/exec", json={"command": command}, headers=headers)

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(run, ["sleep 0.2; echo x >>log"] * 4))
    assert len({answer.text for answer in answers}) == 1
    assert sum("Idempotent-Replayed" in answer.headers for answer in answers) == 3
    assert sbx.files.read("log") == b"x\n"
    assert code_of(run("echo another")) == "conflict"


def test_a_refused_write_can_be_tried_again_with_its_key(api, sbx):
    request = {"json": {"command": "pwd", "cwd": "new"}, "headers": {"Idempotency-Key": sbx.id}}
    assert code_of(api.post(f"/v1/sandboxes/{sbx.id}/exec", **request)) == "not_found"
    sbx.files.mkdir("new")
    assert (
        api.post(f"/v1/sandboxes/{sbx.id}/exec", **request).json()["stdout"] == "/workspace/new\n"
    )
