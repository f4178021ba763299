import base64

from common import fails
from e2b_code_interpreter import Sandbox, TimeoutException


def running():
    with Sandbox.create() as sbx:
        sbx.files.write("number", "6")
        assert sbx.run_code("x = int(open('number').read())").results == []
        done = sbx.run_code("print('é' * 100_000); x * 7")
        assert ("".join(done.logs.stdout), done.text) == ("é" * 100_000 + "\n", "42")
        assert done.execution_count == 2
        assert sbx.run_code("import os; os.environ['A']", envs={"A": "b"}).text == "b"
        assert sbx.run_code("1 / 0").error.name == "ZeroDivisionError"
        with fails("", TimeoutException):
            sbx.run_code("import time; time.sleep(600)", timeout=1)
        assert sbx.run_code("x").text == "6"
        assert sbx.run_code("echo $((6 * 7))", language="bash").logs.stdout == ["42\n"]
        assert "python" in sbx.run_code("1", language="java").error.value.lower()
        crashed = sbx.run_code("os._exit(1)")
        assert crashed.error


def contexts():
    with Sandbox.create() as sbx:
        context = sbx.create_code_context(cwd="/tmp")
        assert sbx.run_code("import os; x = 1; os.getcwd()", context=context).text == "/tmp"
        assert sbx.run_code("x").error.name == "NameError"
        sbx.restart_code_context(context)
        assert sbx.run_code("x", context=context).error.name == "NameError"
        assert context.id in [each.id for each in sbx.list_code_contexts()]
        sbx.remove_code_context(context)
        assert context.id not in [each.id for each in sbx.list_code_contexts()]


def charts():
    with Sandbox.create() as sbx:

        def draw(code):
            done = sbx.run_code(f"import matplotlib.pyplot as plt; {code}; plt.show()")
            assert not done.error and not done.logs.stderr, done
            assert base64.b64decode(done.results[0].png).startswith(b"\x89PNG")
            return done.results[0].chart

        line = draw(
            "plt.plot([1, float('nan')], label='a'); plt.title('T'); plt.xlabel('Time (s)')"
        )
        assert (line.type, line.title, line.x_unit) == ("line", "T", "s")
        assert (line.elements[0].label, line.elements[0].points) == ("a", [(0, 1), (1, None)])
        assert draw("plt.scatter([1], [2])").elements[0].points == [(1, 2)]
        bars = draw("plt.barh(['a', 'b'], [3, 4])").elements
        assert [(each.label, each.value) for each in bars] == [("a", 3), ("b", 4)]
        assert [each.angle for each in draw("plt.pie([1, 3])").elements] == [90, 270]
        both = draw("_, (a, b) = plt.subplots(2); a.plot([1]); b.boxplot([1, 2, 3])")
        assert [each.type for each in both.elements] == ["line", "unknown"]

        (table,) = sbx.run_code("import pandas; pandas.DataFrame({'a': [1, None]})").results
        assert "<table" in table.html and table.data == {"a": [1, None]}
