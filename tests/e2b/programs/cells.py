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
        (result,) = sbx.run_code(
            "import matplotlib.pyplot as plt; plt.plot([1, 4]); plt.show()"
        ).results
        assert base64.b64decode(result.png).startswith(b"\x89PNG")
        assert (
            "<table" in sbx.run_code("import pandas; pandas.DataFrame({'a': [1]})").results[0].html
        )
