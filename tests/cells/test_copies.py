"""Contexts through a pause and a fork."""

import json
from contextlib import ExitStack


def test_contexts_survive_a_pause(notebook):
    cells = notebook.interpreter
    cells.run("x = 7")
    cells.run("import asyncio; x = await asyncio.sleep(0, 8)", context=cells.create_context("mine"))
    notebook.pause()
    notebook.wake()
    cell = cells.run("print('awake'); x")
    assert (cell.stdout, cell.text, cell.state_lost) == ("awake\n", "7", False)
    assert cells.run("await asyncio.sleep(0, x)", context="mine").text == "8"


def test_forks_keep_the_variables_and_draw_different_numbers(notebook):
    notebook.interpreter.run(
        "import numpy, os, random; x = [7]; random.seed(1); numpy.random.seed(1)"
    )
    draw = "[random.random(), numpy.random.random(), int.from_bytes(os.urandom(8))]"
    with ExitStack() as stack:
        family = [notebook, *map(stack.enter_context, notebook.fork(count=3))]
        cells = [each.interpreter.run(f"print(x.pop()); {draw}") for each in family]
    assert [(each.stdout, each.state_lost) for each in cells] == [("7\n", False)] * 4
    numbers = [number for each in cells for number in json.loads(each.text)]
    assert len(set(numbers)) == 12
    assert numbers[0] == 0.13436424411240122, "the original keeps the seed that its user set"
