"""What a cell gives back: values, output, errors and rich results."""

import io
import json
import struct
import zipfile

import pytest

from sandpen import InvalidRequestError, SandpenError

PNG = b"\x89PNG\r\n\x1a\n"


def charts(cell):
    assert cell.error is None, cell.error.traceback
    return [each.png for each in cell.results if each.png]


def test_variables_persist_and_the_last_expression_is_the_value(run):
    first = run("x = 6\ndef times(n): return x * n")
    assert (first.outcome, first.text, first.results, first.error) == ("ok", None, [], None)
    second = run("1\ntimes(7)")
    assert (second.text, second.stdout, second.state_lost) == ("42", "", False)
    assert [(each.is_main, each.text) for each in second.results] == [(True, "42")]
    assert second.execution_count == first.execution_count + 1
    assert run("_ + 1").text == "43"


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("", None),
        ("# nothing", None),
        ("7;", None),
        ("\ufeffif True:\r\n    y = 'é'\r\ny\r\n", "'é'"),
        ("  y = 2\n  y", "2"),
        ("import gc, jedi; gc.isenabled()", "True"),
        ("__name__", "'__main__'"),
        ("import argparse; argparse.ArgumentParser().parse_args()", "Namespace()"),
        ("import pickle\nclass P: pass\ntype(pickle.loads(pickle.dumps(P()))).__name__", "'P'"),
        ("import os; [name for name in os.environ if 'SANDPEN_CELLS' in name]", "[]"),
        (f"len('{'x' * 3_000_000}')", "3000000"),
        ("import sys; sys.exit(0)", None),
        ("exit()", None),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_code_as_people_and_models_write_it(run, code, text):
    cell = run(code)
    assert (cell.outcome, cell.text, cell.stderr, cell.state_lost) == ("ok", text, "", False)


def test_output_arrives_while_the_cell_runs(shared_notebook, run):
    """The cell goes on only once the caller has seen what it printed."""
    seen = []

    def note(piece):
        seen.append(piece)
        shared_notebook.files.write(f"seen{len(seen)}", "")

    cell = run(
        "import os, sys, time\n"
        "def until(name):\n"
        "    while not os.path.exists(name): time.sleep(0.01)\n"
        "os.write(1, b'a\\xe2\\x82'); until('seen1'); os.write(1, b'\\xacb'); until('seen2')\n"
        "print('oh', end='', file=sys.stderr); until('seen3'); display(5); until('seen4')",
        on_stdout=note,
        on_stderr=note,
        on_result=lambda result: note(result.text),
        timeout_seconds=30,
    )
    assert seen == ["a", "€b", "oh", "5"]
    assert (cell.outcome, cell.stdout, cell.stderr) == ("ok", "a€b", "oh")


@pytest.mark.parametrize(
    ("code", "name", "outcome"),
    [
        ("1 / 0", "ZeroDivisionError", "exception"),
        ("raise RuntimeError('SyntaxError: no')", "RuntimeError", "exception"),
        ("import nosuchmodule", "ModuleNotFoundError", "missing_import"),
        ("def f(:", "SyntaxError", "syntax_error"),
        ("if 1:\npass", "IndentationError", "syntax_error"),
        ("return 1", "SyntaxError", "syntax_error"),
        ("input()", "EOFError", "exception"),
        ("%nosuchmagic", "UsageError", "exception"),
        ("import sys; sys.exit(3)", "SystemExit", "failed"),
        ("def r(): r()\nr()", "RecursionError", "exception"),
        ("raise ValueError('\\ud800\\0')", "ValueError", "exception"),
        ("class Odd(Exception):\n  def __str__(self): 1 / 0\nraise Odd", "Odd", "exception"),
        ("class R:\n  def __repr__(self): 1 / 0\nR()", "ZeroDivisionError", "exception"),
    ],
)
def test_an_error_is_a_result_and_the_variables_stay(run, code, name, outcome):
    run("kept = 7")
    cell = run(code)
    assert (cell.error.name, cell.outcome, cell.stderr) == (name, outcome, "")
    assert name in cell.error.traceback
    assert run("kept").text == "7"


def test_a_traceback_is_plain_and_shows_the_cells_alone(run):
    first = run("def half(n):\n    return n / 0")
    cell = run("print('before')\nhalf(4)")
    lines = [line for line in cell.error.traceback.splitlines() if line.strip(" ~^")]
    assert lines == [
        "Traceback (most recent call last):",
        f'  File "<cell {cell.execution_count}>", line 2, in <module>',
        "    half(4)",
        f'  File "<cell {first.execution_count}>", line 2, in half',
        "    return n / 0",
        "ZeroDivisionError: division by zero",
    ]
    assert (cell.error.value, cell.stdout) == ("division by zero", "before\n")


def test_top_level_await_shares_one_loop_and_asyncio_run_works_too(run):
    run(
        "import asyncio\ntask = asyncio.create_task(asyncio.sleep(0.05, 8))\nawait asyncio.sleep(0)"
    )
    assert run("asyncio.run(asyncio.sleep(0, 9))").text == "9"
    assert run("await task").text == "8"


def test_shell_commands_and_magics(run):
    cell = run("word = 'hi'\n!echo {word}; echo oh >&2; exit 3\n_exit_code")
    assert (cell.stdout, cell.stderr, cell.text) == ("hi\n", "oh\n", "3")
    assert run("lines = !seq 2\nlist(lines)").text == "['1', '2']"
    assert run("%%bash\necho $((6 * 7))").stdout == "42\n"
    moved = run("%cd -q /tmp\n!pwd\n%cd -q /workspace")
    assert (moved.stdout, moved.stderr) == ("/tmp\n", "")
    assert "Return the number of items" in run("len?").results[0].text


def wheel(name, files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in {
            **files,
            f"{name}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
            f"{name}-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            f"{name}-1.dist-info/RECORD": "",
        }.items():
            archive.writestr(path, text)
    return content.getvalue()


def test_a_package_is_importable_right_after_its_install(notebook):
    # As in an image that has never had one, there is no folder for the user's packages yet.
    notebook.exec("rm -r ~/.local/lib; mkdir src; echo 'n = 2' >src/linked.py", check=True)
    files = {"fresh.py": "n = 40", "linked.pth": "/workspace/src\n"}
    notebook.files.write("fresh-1-py3-none-any.whl", wheel("fresh", files))
    assert notebook.interpreter.run("import fresh").outcome == "missing_import"
    cell = notebook.interpreter.run(
        "%pip install --no-index fresh-1-py3-none-any.whl\nimport fresh, linked\nfresh.n + linked.n"
    )
    assert cell.text == "42", cell
    assert "Successfully installed fresh-1" in cell.stdout


def test_the_workspace_is_importable_but_hides_nothing_that_the_interpreter_needs(notebook):
    for name in ("json", "random", "socket", "enum", "IPython"):
        notebook.files.write(f"{name}.py", "raise SystemExit('shadowed')")
    assert notebook.interpreter.run("open('mine.py', 'w').write('n = 5')").outcome == "ok"
    assert notebook.interpreter.run("import mine; mine.n").text == "5"


def test_output_from_c_and_from_children_is_captured_in_order(run):
    cell = run(
        "import ctypes, os, subprocess\n"
        "print('a', end=''); ctypes.CDLL(None).printf(b'b'); os.system('printf c')\n"
        "subprocess.run('printf e >&2', shell=True); os.write(1, b'\\0\\0\\0\\x0a\\x0a\\xff'); 1"
    )
    assert (cell.stdout, cell.stderr, cell.text) == ("abc\0\0\0\n\n\ufffd", "e", "1")


def test_c_code_that_holds_the_gil_can_write_more_than_a_pipe_holds(run):
    cell = run("import ctypes; ctypes.PyDLL(None).puts(b'x' * 500_000);", timeout_seconds=30)
    assert (cell.outcome, len(cell.stdout)) == ("ok", 500_001)


@pytest.mark.parametrize(
    "code",
    [
        "import os\nchild = os.fork()\nif child: os.waitpid(child, 0)",
        "import multiprocessing\nwith multiprocessing.Pool(2) as pool: pool.map(display, [1, 2])",
        "import os\nfor n in range(3, 64):\n  try: os.write(n, b'x' * 9)\n  except OSError: pass",
        "import sys; sys.stdout.close()",
        "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL);",
        "from threading import Thread\n"
        "ts = [Thread(target=display, args=['y' * 99_999]) for _ in 'abcd']\n"
        "for t in ts: t.start()\nfor t in ts: t.join()",
    ],
)
def test_what_a_cell_does_to_its_process_does_not_disturb_the_next(run, code):
    run("kept = 7")
    assert run(code, timeout_seconds=30).outcome == "ok"
    cell = run("print('fine'); kept")
    assert (cell.stdout, cell.text, cell.state_lost) == ("fine\n", "7", False)


def test_a_cell_s_variables_hold_for_it_alone(run):
    assert run("import os; os.environ['ONCE']", env={"ONCE": "é"}).text == "'é'"
    assert run("'ONCE' in os.environ").text == "False"


@pytest.mark.parametrize(
    "code",
    [
        "plt.plot([3, 1, 2])",
        "plt.plot([3, 1, 2]); plt.show()",
        "figure, axes = plt.subplots(); axes.plot([3, 1, 2]); figure",
        "plt.plot([3, 1, 2]); plt.savefig('saved.png')",
        "%matplotlib inline\nplt.plot([3, 1, 2]);",
    ],
)
def test_a_chart_is_one_png_and_is_not_shown_again(run, code):
    [chart] = charts(run(f"import matplotlib.pyplot as plt\n{code}"))
    assert chart.startswith(PNG)
    assert min(struct.unpack(">II", chart[16:24])) > 300
    assert charts(run("1")) == []


def test_non_latin_labels_are_drawn_with_their_own_glyphs(run):
    def titled(title):
        return run(f"import matplotlib.pyplot as plt; plt.title('{title}');")

    cell = titled("売上 销售 매출 Продажи مبيعات बिक्री")
    assert len(charts(cell)) == 1
    assert "Glyph" not in cell.stderr
    assert "Glyph" in titled("\U00013000").stderr


def test_tables_images_svg_and_json(run):
    table = run("import pandas as pd; pd.DataFrame({'city': ['Zürich'], 'n': [3]})").results[0]
    assert table.text.split() == ["city", "n", "0", "Zürich", "3"]
    assert "<td>Zürich</td>" in table.html
    image, photo, svg, data, note = run(
        "import PIL.Image\nfrom IPython.display import JSON, SVG, Image, Markdown\n"
        "picture = PIL.Image.new('RGB', (3, 2)); picture.save('p.jpg')\n"
        "display(picture, Image('p.jpg'), SVG('<svg><circle r=\"1\"/></svg>'))\n"
        "display(JSON({'a': [1, float('nan')]})); Markdown('*b*')"
    ).results
    assert (image.png[:8], struct.unpack(">II", image.png[16:24])) == (PNG, (3, 2))
    assert photo.jpeg.startswith(b"\xff\xd8") and photo.png is None
    assert svg.svg == '<svg><circle r="1"/></svg>'
    assert (data.json, data.is_main, data.truncated) == ({"a": [1, None]}, False, False)
    assert (note.markdown, note.is_main) == ("*b*", True)


def test_long_output_and_text_keep_their_ends_and_say_so(run):
    cell = run(
        "import os; os.system('seq 3000000'); 'a' + '€' * 999_999 + 'z'", max_output_bytes=2000
    )
    assert cell.stdout.startswith("1\n2\n") and cell.stdout.endswith("\n3000000\n")
    assert cell.stdout_omitted_bytes == 22_888_896 - 2000
    assert cell.text.startswith("'a€") and cell.text.endswith("€z'") and "\ufffd" not in cell.text
    assert "bytes omitted" in cell.text and len(cell.text.encode()) < 2100
    assert cell.truncated and cell.results[0].truncated
    error = run("raise ValueError('v' * 999_999)", max_output_bytes=2000)
    assert error.truncated and len(error.error.traceback) < 2100


def test_a_format_that_does_not_fit_is_left_out_whole(run):
    code = "from IPython.display import HTML\ndisplay(HTML('x' * 300_000)); HTML('<b>small</b>')"
    cell = run(code, max_result_bytes=200_000)
    large, small = cell.results
    assert (large.html, large.omitted, large.truncated) == (None, ["html"], True)
    assert (small.html, small.truncated, cell.truncated) == ("<b>small</b>", False, True)
    whole = run(code)
    assert (len(whole.results[0].html), whole.truncated) == (300_000, False)


def test_results_past_the_limit_are_counted_and_the_value_is_kept(run):
    cell = run("for n in range(300): display(n)\n'last'")
    assert (len(cell.results), cell.omitted_results, cell.truncated) == (257, 44, True)
    assert cell.text == "'last'"


def test_cells_are_recorded_like_commands(notebook):
    cells = [notebook.interpreter.run(code) for code in ("1", "import nosuchmodule")]
    notebook.exec("true")
    assert [(c.command, c.context, c.outcome, c.exit_code) for c in notebook.commands()] == [
        ("true", None, "ok", 0),
        ("import nosuchmodule", "default", "missing_import", 1),
        ("1", "default", "ok", 0),
    ]
    assert [each.id for each in notebook.commands()[:0:-1]] == [each.id for each in cells]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"code": None}, "code must be a string"),
        ({"code": "a\0"}, "NUL"),
        ({"language": "r"}, "only language"),
        ({"context": "a/b"}, "letters, digits"),
        ({"env": {"A=": "b"}}, "variable"),
        ({"timeout_seconds": -1}, "timeout_seconds"),
        ({"max_result_bytes": 1 << 30}, "max_result_bytes"),
    ],
)
def test_bad_requests_name_their_cause(run, options, message):
    with pytest.raises(InvalidRequestError, match=message):
        run(**{"code": "1", **options})


def test_code_past_its_limit_is_refused(run):
    with pytest.raises(SandpenError, match="4 MiB"):
        run("#" * ((4 << 20) + 1))


def test_answers_are_as_documented(api, shared_notebook):
    def ok(method, path, **options):
        route = f"/v1/sandboxes/{shared_notebook.id}/{path}"
        return api.request(method, route, **options).raise_for_status()

    code = "from IPython.display import JSON; display(JSON([1])); 1 / 0"
    assert json.loads(ok("POST", "cells", json={"code": code}).json()["results"][0]["json"]) == [1]
    ok("POST", "contexts", json={"name": "documented"})
    first = ok("GET", "contexts?limit=1").json()
    rest = ok("GET", f"contexts?cursor={first['next_cursor']}").json()
    assert [each["id"] for each in first["items"] + rest["items"]] == ["default", "documented"]
    assert rest["next_cursor"] is None
    ok("POST", "contexts/documented/interrupt")
    ok("POST", "contexts/documented/restart")
    ok("DELETE", "contexts/documented")
    ok("GET", "commands")
