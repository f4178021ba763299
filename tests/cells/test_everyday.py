"""The cells that people run first, on both kinds of isolation.

They share a sandbox and a test, as IPython takes many seconds to start in an emulated microVM.
"""

import asyncio

from sandpen import AsyncClient


async def cancel_a_sleep(server, sandbox):
    async with AsyncClient(server.url, server.api_key) as client:
        cells = (await client.sandboxes.connect(sandbox.id)).interpreter
        begun = asyncio.Event()
        code = "import time; print('begun'); time.sleep(600)"
        sleeper = asyncio.create_task(cells.run(code, on_stdout=lambda _: begun.set()))
        await begun.wait()
        sleeper.cancel()
        await asyncio.wait([sleeper])


def test_a_cancelled_cell_keeps_the_variables_and_each_chart_comes_once(
    server, notebook, isolation
):
    assert notebook.info().isolation == isolation
    run = notebook.interpreter.run
    run("x = 7")
    asyncio.run(cancel_a_sleep(server, notebook))
    cell = run("x", timeout_seconds=30)
    assert (cell.text, cell.state_lost) == ("7", False)

    plot = "import matplotlib.pyplot as plt; plt.plot([3, 1, 2]); plt.title('売上 Продажи')"
    cells = [run(code) for code in (plot, f"{plot}; plt.show()", "1")]
    assert [sum(bool(each.png) for each in cell.results) for cell in cells] == [1, 1, 0]
    assert not any("Glyph" in cell.stderr for cell in cells)
