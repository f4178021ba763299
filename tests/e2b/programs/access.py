"""Keys, roles, projects, limits and the audit trail, through this dialect."""

import json
import os
import subprocess

import httpx
from common import fails, minimal, native, serve_headers, unique, visit

from e2b import AuthenticationException, Sandbox, Secret, Volume

URL = os.environ["E2B_API_URL"]


def sandpen(*arguments):
    return subprocess.check_output(["sandpen", *arguments], text=True)


def new_key(**fields):
    made = httpx.post(
        f"{URL}/v1/keys",
        json={"name": unique("e2b"), "e2b": True, **fields},
        headers={"Authorization": f"Bearer {os.environ['SANDPEN_API_KEY']}"},
    )
    return made.raise_for_status().json()


def health(sandbox_id, token):
    headers = {"E2b-Sandbox-Id": sandbox_id, "X-Access-Token": token}
    return httpx.get(f"{URL}/health", headers=headers).status_code


def tokens_hold_for_one_sandbox():
    with minimal() as sbx, minimal() as other:
        token = sbx._envd_access_token
        assert health(sbx.sandbox_id, token) == 204
        for wrong in (
            "",
            token[:-1],
            token[:-1] + ("0" if token[-1] != "0" else "1"),
            other._envd_access_token,
            sbx.traffic_access_token,
            os.environ["E2B_API_KEY"],
        ):
            assert health(sbx.sandbox_id, wrong) == 401
        lesser = {"E2B-Traffic-Access-Token": sbx.traffic_access_token}
        assert httpx.post(f"{URL}/execute", json={"code": "1"}, headers=lesser).status_code == 401
        assert httpx.get(f"{URL}/contexts").status_code == 401
        with fails("", AuthenticationException):
            minimal(api_key=token)
        assert token not in sbx.commands.run("cat /proc/*/environ; true", user="root").stdout


def roles_and_projects():
    own, stranger = (new_key(project=unique("p"))["secret"] for _ in range(2))
    reader = new_key(role="read-only")["secret"]
    with minimal(api_key=own) as sbx:
        volume = Volume.create("data", api_key=own)
        assert Sandbox.list(api_key=stranger).next_items() == Volume.list(api_key=stranger) == []
        assert not Sandbox.kill(sbx.sandbox_id, api_key=stranger)
        with fails("not found"):
            Sandbox.connect(sbx.sandbox_id, api_key=stranger)
        with fails("not found"):
            Volume.connect(volume.volume_id, api_key=stranger)

        seen = httpx.get(f"{URL}/sandboxes/{sbx.sandbox_id}", headers={"X-API-Key": reader})
        assert seen.status_code == 200 and "spg_" not in seen.text
        for attempt in (
            lambda: minimal(api_key=reader),
            lambda: Sandbox.connect(sbx.sandbox_id, api_key=reader),
            lambda: Sandbox.kill(sbx.sandbox_id, api_key=reader),
            lambda: Volume.connect(volume.volume_id, api_key=reader),
            lambda: Secret.create("A", "a long value", metadata={"hosts": "a.org"}, api_key=reader),
        ):
            with fails("read-only"):
                attempt()
        assert sbx.is_running()


def limits():
    key = new_key(daily_limit_micros=100_000)["secret"]
    with fails("402"):
        minimal(api_key=key, timeout=86400)
    with minimal(api_key=key, timeout=30) as sbx:
        with fails("402"):
            sbx.set_timeout(86400)
        with fails("402"):
            sbx.connect(timeout=86400)


def revoking():
    key = new_key()
    sbx = minimal(api_key=key["secret"])
    serve_headers(sbx)
    kept = Sandbox.connect(sbx.sandbox_id)
    url, handle = sbx.download_url("echo.py"), sbx.commands.run("sleep 50", background=True)
    sandpen("key", "revoke", key["id"])
    with fails("revoked"):
        handle.wait()
    with fails("revoked"):
        sbx.files.read("echo.py")
    assert (httpx.get(url).status_code, visit(sbx.get_host(8000)).status_code) == (401, 403)
    assert visit(kept.get_host(8000)).status_code == 200
    assert kept.kill()


def the_audit_trail():
    key = new_key()
    with minimal(api_key=key["secret"]) as sbx:
        sbx.commands.run("echo audited")
        httpx.post(upload := sbx.upload_url("note"), content="text").raise_for_status()
        assert health("sbx-0000000000000001", sbx._envd_access_token) == 401
    records = list(native.audit.search(sandbox=sbx.sandbox_id))
    own = {each.type for each in records if each.key_id == key["id"]}
    assert {"sandbox.starting", "token.granted", "command.started", "file.written"} <= own, own
    everything = repr(list(native.audit.search()))
    assert "echo audited" in everything and "is for another sandbox" in everything
    assert not any(each in everything for each in ("spg_", key["secret"], upload[-20:]))


def before_a_restart():
    sbx = minimal()
    serve_headers(sbx)
    print(json.dumps([sbx.sandbox_id, sbx._envd_access_token, sbx.get_host(8000)]))


def after_a_restart(held):
    sandbox_id, token, host = json.loads(held)
    assert health(sandbox_id, token) == 204
    assert visit(host).status_code == 200
    assert Sandbox.kill(sandbox_id)
