"""Run by test_sdk.py with version 2 of the SDK. It takes a URL, or the path of `sandpen`."""

import asyncio
import os
import re
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def main(target):
    headers = {"Authorization": f"Bearer {os.environ['SANDPEN_API_KEY']}"}
    flags = ["mcp", "--image", "minimal"]
    over_http = target.startswith("http")
    server = (
        streamable_http_client(target, http_client=httpx2.AsyncClient(headers=headers, timeout=99))
        if over_http
        else StdioServerParameters(command=target, args=flags, env=dict(os.environ))
    )
    async with Client(server) as client:
        assert client.protocol_version == "2026-07-28"
        assert len((await client.list_tools()).tools) == 9
        made = await client.call_tool("sandbox_write_file", {"path": "a", "content": "kept"})
        note = made.content[1].text
        assert ("Pass that as `sandbox`" in note) == over_http
        handle = {"sandbox": re.search(r"sbx-\w+", note)[0]} if over_http else {}

        async def run(command):
            result = await client.call_tool("sandbox_exec", {"command": command, **handle})
            return result.content[0].text

        assert (await run("cat a")).endswith("kept")
        sleeper = asyncio.create_task(run("echo $$ >pid; exec sleep 600"))
        await run("until test -s pid; do sleep 0.05; done")
        sleeper.cancel()
        gone = "timeout 30 sh -c 'while test -e /proc/$(cat pid); do sleep 0.05; done'"
        assert await run(gone) == "Exit code 0"
        if over_http:
            await client.call_tool("sandbox_stop", handle)


asyncio.run(main(sys.argv[1]))
