"""The official Python client, on both transports."""

import asyncio
import base64
import subprocess
from pathlib import Path

import pytest

from support.mcp_clients import ids_in, session_of, url_of
from support.previews import Viewer
from support.server import PROGRAMS

pytestmark = pytest.mark.parametrize("transport", ["stdio", "http"])


def caller(session):
    async def call(name, fails=False, **arguments):
        result = await session.call_tool(f"sandbox_{name}", arguments)
        assert result.isError == fails, result
        return result.content[0].text

    return call


def test_commands_and_files_share_a_sandbox_that_is_made_late_and_stopped(
    server, client, transport
):
    async def work():
        async with session_of(server, transport, image="minimal", memory_mib=512) as session:
            call = caller(session)
            assert len((await session.list_tools()).tools) == 9
            assert "command is missing" in await call("exec", fails=True)
            assert "no sandbox yet" in await call("pause", fails=True)
            assert not list(client.sandboxes.list())

            # Each waits for the other, so they run side by side, in one sandbox.
            meet = "touch /tmp/{}; until test -e /tmp/{}; do sleep 0.02; done"
            both = [
                call("exec", command=meet.format(*pair), timeout_seconds=60)
                for pair in ("ab", "ba")
            ]
            assert await asyncio.gather(*both) == ["Exit code 0"] * 2
            assert [each.memory_mib for each in client.sandboxes.list()] == [512]

            text = "a" + "é" * 30_000
            await call("write_file", path="a/b.txt", content=text)
            head, _, note = (await call("read_file", path="a/b.txt")).rpartition("\n")
            assert note == "[There is more. Read on with offset 49151.]"
            assert head + await call("read_file", path="a/b.txt", offset=49151) == text
            assert await call("list_files", depth=2) == "/workspace:\na/\na/b.txt (60001 bytes)\n"
            assert "not a text file" in await call("read_file", path="/bin/sh", fails=True)
            assert "(not_found)" in await call("read_file", path="absent", fails=True)

            said = await call("exec", command=r"pwd; printf '\377' >&2; exit 3", cwd="a")
            assert said == "Exit code 3\nstdout:\n/workspace/a\nstderr:\n\ufffd"
            long = await call("exec", command="seq 1000000; mkdir m; cd m; touch $(seq 600)")
            assert len(long) < 17_000 and long.endswith("\n1000000\n")
            assert (await call("list_files", path="m")).count("bytes") == 500

    asyncio.run(work())
    assert not list(client.sandboxes.list())


@pytest.mark.slow
def test_cells_previews_forks_and_a_pause_that_outlasts_the_client(server, client, transport):
    async def first():
        async with session_of(server, transport) as session:
            call = caller(session)
            code = (
                "import matplotlib.pyplot as p\nx = 6\np.plot([1, x]); p.show()\nprint('hi')\nx * 7"
            )
            text, chart, _ = (await session.call_tool("sandbox_python", {"code": code})).content
            assert "hi\n" in text.text and text.text.endswith("42")
            assert chart.mimeType == "image/png" and base64.b64decode(chart.data)[1:4] == b"PNG"
            assert "ZeroDivisionError" in await call("python", code="x / 0", fails=True)
            forged = "display({'image/png': 'AAAAAAAAAAAAAAAA'}, raw=True)"
            assert "left out: 1" in await call("python", code=forged)
            many = "for _ in range(10): display({'image/gif': 'R0lGODlhAAAA'}, raw=True)"
            assert "left out: 2" in await call("python", code=many)
            assert "timeout" in await call("exec", command="sleep 9", timeout_seconds=1, fails=True)

            await call("write_file", path="index.html", content="served")
            await call("exec", command="python3 -m http.server 8000", background=True)
            await call("exec", command="until (: </dev/tcp/127.0.0.1/8000); do sleep 0.1; done")
            link, _, token = (await call("preview", port=8000)).partition("?")
            cookie = (
                Viewer(client.preview_authority()).fetch(f"{link}?{token}").headers["set-cookie"]
            )
            page = Viewer(client.preview_authority()).fetch(
                link, headers={"Cookie": cookie.split(";")[0]}
            )
            assert page.text == "served"

            one, _ = ids_in(await call("fork", count=2))
            assert await call("python", code="x += 1; x", sandbox=one) == "7"
            assert await call("python", code="x") == "6"
            assert "can have 16" in await call("fork", count=14, fails=True)
            assert ids_in(await call("pause", sandbox=one)) == [one]
            return one

    async def second(kept):
        async with session_of(server, transport) as session:
            assert await caller(session)("python", code="x", sandbox=kept) == "7"
            await caller(session)("stop", sandbox=kept)

    kept = asyncio.run(first())
    assert [(each.id, each.state) for each in client.sandboxes.list()] == [(kept, "paused")]
    asyncio.run(second(kept))
    assert not list(client.sandboxes.list())


@pytest.mark.slow
def test_a_long_call_reports_progress(server, client, transport):
    seen = []

    async def note(progress, *_):
        seen.append(progress)

    async def work():
        async with session_of(server, transport, image="minimal", **lease) as session:
            arguments = {"command": "sleep 16; echo late"}
            return await session.call_tool("sandbox_exec", arguments, progress_callback=note)

    lease = {"timeout" if transport == "stdio" else "timeout_seconds": 5}
    assert asyncio.run(work()).content[0].text.endswith("late\n")
    assert seen


@pytest.mark.slow
def test_the_newest_client_speaks_the_stateless_revision(
    frameworks_python, server, client, transport
):
    target = PROGRAMS / "sandpen" if transport == "stdio" else url_of(server, image="minimal")
    program = Path(__file__).with_name("newest_client.py")
    subprocess.run([frameworks_python, program, target], env=server.env, check=True, timeout=300)
    assert not list(client.sandboxes.list())
