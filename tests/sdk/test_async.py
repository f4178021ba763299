"""The asyncio SDK against a real server."""

import asyncio
import inspect

import pytest

import sandpen
from sandpen import AsyncClient, AsyncSandbox, NotFoundError
from support.server import wait_until


@pytest.fixture
def run(server):
    """Runs `scenario(sandbox)` on a new loop."""

    async def main(scenario):
        async with (
            AsyncClient(server.url, server.api_key) as client,
            await client.sandboxes.create(image="minimal") as sandbox,
        ):
            return await scenario(sandbox)

    return lambda scenario: asyncio.run(main(scenario))


@pytest.mark.parametrize(
    "name", ["Client", "Sandbox", "Files", "Process", "Agents", "Channels", "Approvals"]
)
def test_the_async_classes_mirror_the_blocking_ones(name):
    def methods(kind):
        members = inspect.getmembers(kind, callable)
        return {n: list(inspect.signature(m).parameters) for n, m in members if n[0] != "_"}

    assert methods(getattr(sandpen, f"Async{name}")) == methods(getattr(sandpen, name))


def test_a_sandbox_without_a_client_can_be_used_from_one_loop_after_another(default_server):
    sbx = asyncio.run(AsyncSandbox.create(image="minimal", labels={"test": "loops"}))
    assert asyncio.run(sbx.exec("echo hi")).stdout == "hi\n"
    assert [each.id for each in asyncio.run(AsyncSandbox.list(labels={"test": "loops"}))] == [
        sbx.id
    ]
    assert asyncio.run(sbx.stop()).state == "stopped"


def test_commands_run_at_the_same_time(run):
    async def scenario(sbx):
        first, second = await asyncio.gather(
            sbx.exec("until [ -e flag ]; do sleep 0.05; done; echo saw", timeout_seconds=60),
            sbx.exec("touch flag; echo set"),
        )
        return first.stdout, second.stdout

    assert run(scenario) == ("saw\n", "set\n")


def test_input_streams_in_while_an_async_callback_takes_the_output(run):
    pieces = []

    async def keep(text):
        await asyncio.sleep(0)
        pieces.append(text)

    result = run(lambda sbx: sbx.exec("cat", stdin="é" * (2 << 20), on_stdout=keep))
    assert "".join(pieces) == "é" * (2 << 20)
    assert result.truncated


def test_files_processes_and_streams(run, tmp_path):
    (tmp_path / "in").write_bytes(b"\0\xff" * 300_000)

    async def scenario(sbx):
        await sbx.files.upload(tmp_path / "in", "folder/")
        await sbx.files.download("folder", tmp_path / "out")
        async with sbx.files.watch() as changes:
            await sbx.files.mkdir("seen")
            assert (await anext(changes)).path == "/workspace/seen"
        with pytest.raises(NotFoundError):
            await sbx.files.read("missing")
        process = await sbx.spawn("tr a-z A-Z")
        await process.write("loud", close=True)
        return [piece.text async for piece in process.output()], (await process.wait()).exit_code

    assert run(scenario) == (["LOUD"], 0)
    assert (tmp_path / "out/in").read_bytes() == (tmp_path / "in").read_bytes()


def test_cancelling_a_call_kills_its_command(run, client):
    async def scenario(sbx):
        twin = client.sandboxes.connect(sbx.id)
        call = asyncio.create_task(sbx.exec("sleep 100"))
        await asyncio.to_thread(wait_until, twin.processes, "the command runs")
        call.cancel()
        await asyncio.to_thread(wait_until, lambda: not twin.processes(), "the command is gone")
        return (await sbx.exec("echo still here")).stdout

    assert run(scenario) == "still here\n"


def test_cancelling_the_block_stops_the_sandbox(default_server, client):
    async def main():
        sbx = await AsyncSandbox.create(image="minimal")

        async def work():
            async with sbx:
                await asyncio.sleep(100)

        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(work(), 0.05)
        return sbx.id

    assert client.sandboxes.connect(asyncio.run(main())).info().state == "stopped"
