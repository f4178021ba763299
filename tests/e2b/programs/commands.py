import asyncio
import time

from common import eventually, fails, minimal

from e2b import AsyncSandbox, CommandExitException, PtySize, TimeoutException


def running():
    with minimal() as sbx:
        done = sbx.commands.run("echo $PWD $USER $A; echo é >&2", envs={"A": "b"})
        assert (done.stdout, done.stderr) == ("/home/user user b\n", "é\n")
        assert sbx.commands.run("pwd; id -u", user="root", cwd="/tmp").stdout == "/tmp\n0\n"
        with fails("code 3", CommandExitException):
            sbx.commands.run("exit 3")
        with fails("no such user"):
            sbx.commands.run("true", user="stranger")
        with fails("", TimeoutException):
            sbx.commands.run("sleep 60", timeout=0.3)
        eventually(lambda: not sbx.commands.list())
        handle = sbx.commands.run("sleep 60", background=True)
        assert [(each.pid, each.args[-1]) for each in sbx.commands.list()] == [
            (handle.pid, "sleep 60")
        ]
        assert handle.kill() and not handle.kill()


def long_output_arrives_whole():
    with minimal() as sbx:
        handle = sbx.commands.run("seq 3000000", background=True)
        time.sleep(2)
        done = handle.wait()
        assert done.stderr == ""
        assert done.stdout == "".join(f"{n}\n" for n in range(1, 3000001))
        sbx.commands.run("seq 3000000; touch done", background=True).disconnect()
        eventually(lambda: sbx.files.exists("done"))


def input_and_terminals():
    with minimal() as sbx:
        first = sbx.commands.run("echo early; cat", background=True, stdin=True)
        next(iter(first))
        first.disconnect()
        second = sbx.commands.connect(first.pid)
        second.send_stdin("late")
        second.close_stdin()
        assert second.wait().stdout == "late"

        terminal, shown = sbx.pty.create(PtySize(rows=24, cols=80)), []
        sbx.pty.resize(terminal.pid, PtySize(rows=31, cols=101))
        sbx.pty.send_stdin(terminal.pid, b"stty size; exit\n")
        terminal.wait(on_pty=shown.append)
        assert b"31 101" in b"".join(shown)


def asynchronously():
    async def main():
        async with await AsyncSandbox.create("minimal") as sbx:
            events = asyncio.Queue()
            watch = await sbx.files.watch_dir(".", events.put_nowait)
            done = await asyncio.gather(*(sbx.commands.run(f"echo {n}") for n in range(60)))
            assert [int(each.stdout) for each in done] == list(range(60))
            await sbx.files.write("new", "text")
            assert (await asyncio.wait_for(events.get(), 30)).name == "new"
            await watch.stop()

    asyncio.run(main())
