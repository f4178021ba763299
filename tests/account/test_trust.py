"""Who may lift the untrusted mark, and what the trail says of it."""

import asyncio
import json

import httpx
import pytest

from sandpen import AsyncClient, AuthenticationError, Client, NotFoundError
from support.account import unique


def test_only_the_projects_approver_lifts_the_mark_and_the_trail_says_who(server, client, cli):
    user = client.keys.create(unique("user"), project=unique("project"))
    approver = client.keys.create(unique("approver"), role="approver", project=user.project)
    stranger = client.keys.create(unique("approver"), role="approver", project=unique("other"))

    def run(key, *arguments):
        env = server.env | {"SANDPEN_URL": server.url, "SANDPEN_API_KEY": key.secret}
        return cli(*arguments, env=env)

    with Client(server.url, user.secret) as own, own.sandboxes.create(image="minimal") as sbx:
        assert "reason" in run(user, "distrust", sbx.id).stderr
        marked = run(user, "distrust", sbx.id, "--reason", "A page", "--json")
        assert json.loads(marked.stdout)["untrusted"] is True
        with pytest.raises(AuthenticationError, match="approver"):
            own.sandboxes.trust(sbx.id)
        with Client(server.url, stranger.secret) as other, pytest.raises(NotFoundError):
            other.sandboxes.trust(sbx.id)
        assert sbx.info().untrusted

        assert run(approver, "trust", sbx.id, "--note", "Read it").stdout == f"{sbx.id}\n"
        assert not sbx.info().untrusted

    query, headers = (
        {"sandbox": sbx.id, "type": "trust"},
        {"Authorization": f"Bearer {user.secret}"},
    )
    trail = httpx.get(f"{server.url}/v1/audit", params=query, headers=headers, trust_env=False)
    assert [(each["type"], each["key_id"], each["detail"]) for each in trail.json()["items"]] == [
        ("trust.restored", approver.id, {"reason": "A page", "note": "Read it"}),
        ("trust.withdrawn", user.id, {"reason": "A page"}),
    ]


def test_the_async_client_marks_and_lifts(server, sbx):
    async def both():
        async with AsyncClient(server.url, server.api_key) as client:
            marked = await (await client.sandboxes.connect(sbx.id)).distrust("A page")
            return marked.untrusted, (await client.sandboxes.trust(sbx.id)).untrusted

    assert asyncio.run(both()) == (True, False)
