"""`fetch_tool`, `typed_tool` and the bound on retries."""

import json
from typing import Annotated, Literal
from urllib.parse import urlsplit

import pytest
from crewai import Crew
from pydantic import Field

from guard.crews import PAGE, PAGE_URL, agent, execute, in_turn, read_page, task
from sandpen.crewai import crew_tools, fetch_tool, guard, typed_tool
from sandpen.tools import sandbox_tools
from support.internet import PRIVATE
from support.programs import run_python
from support.server import BRIEF_SECONDS, REPOSITORY
from support.sites import Site

SITE = PAGE_URL.removesuffix("/page")


def run(model, tools, *calls):
    """What a guarded agent is told for each call."""
    model.script = in_turn(*calls)
    worker = agent(model, "Worker", tools)
    guard(Crew(agents=[worker], tasks=[task(worker)])).kickoff()
    return model.conversations[-1].results


def test_a_fetch_shows_only_the_name_and_marks_the_sandbox(client, model, sbx):
    call = ("fetch", {"url": f"{SITE}/moved?to=/page", "file_name": "page.txt"})
    assert run(model, [fetch_tool(sbx)], call, call) == ["Saved as /workspace/fetched/page.txt"] * 2
    assert sbx.files.read_text("fetched/page.txt") == PAGE and sbx.info().untrusted
    assert client.sandboxes.list(labels={"fetches_for": sbx.id}) == []


@pytest.mark.parametrize(
    ("url", "name", "options", "error"),
    [
        (f"{SITE}/missing", "a", {}, "the site answered with status 404."),
        (f"{SITE}/short", "a", {}, "did not send the whole file"),
        (f"{SITE}/moved?to=http://{PRIVATE}:8080/page", "a", {}, "block that address"),
        (PAGE_URL, "a", {"allow": ["other.example.net"]}, "block that address"),
        (PAGE_URL, "a", {"max_bytes": 10}, "larger than 10 bytes"),
        (PAGE_URL, "../.bashrc", {}, "file_name must be"),
        ("file:///workspace/decoy", "a", {}, "must be an http or https address"),
    ],
)
def test_a_failed_fetch_brings_nothing_in(sbx, url, name, options, error):
    answer = fetch_tool(sbx, **options).run(url=url, file_name=name)
    assert error in answer and "Prices" not in answer
    assert not sbx.files.exists("fetched") and not sbx.info().untrusted
    assert not any(each.address.endswith(PRIVATE) for each in Site.seen)


def label(
    text: str, times: Annotated[int, Field(ge=1, le=3)] = 2, case: Literal["upper", "same"] = "same"
) -> dict[str, object]:
    """Repeat a text."""
    import os

    print("This is not the result.")
    return {"text": (text.upper() if case == "upper" else text) * times, "in": os.getcwd()}


def test_a_typed_tool_takes_values_and_never_code(model, sbx):
    sbx.files.write("json.py", "raise SystemExit('shadowed')")
    text = "'\"); open('made', 'w') # $(touch made)\n"
    good, *bad = run(
        model,
        [typed_tool(sbx, label), read_page],
        ("label", {"text": text, "times": None, "case": None}),
        ("label", {"text": "a", "times": 4, "case": None}),
        ("label", {"text": "a", "times": 1, "case": "exec"}),
        ("label", {"text": "a", "times": "__import__('os')", "case": None}),
    )
    assert json.loads(good) == {"text": text * 2, "in": "/workspace"}
    for answer, cause in zip(
        bad, ["less than or equal to 3", "'upper' or 'same'", "integer"], strict=True
    ):
        assert cause in answer
    assert len(sbx.commands()) == 1 and not sbx.files.exists("made") and not sbx.info().untrusted


def test_a_typed_tool_marks_a_sandbox_that_an_executor_shares(model, sbx):
    model.script = in_turn(("label", {"text": "a", "times": 1, "case": None}))
    gatherer = agent(model, "Gatherer", [read_page, typed_tool(sbx, label)])
    analyst = agent(model, "Analyst", crew_tools(sbx))
    guard(
        Crew(agents=[gatherer, analyst], tasks=[task(gatherer), task(analyst, context=[])])
    ).kickoff()
    assert "read_page" in sbx.info().untrusted_reason


def test_a_typed_tool_as_a_decorator_reports_failures(sbx):
    @typed_tool(sbx, timeout_seconds=BRIEF_SECONDS)
    def divide(numbers: list[float], *, wait: bool = False) -> str:
        """Divide two numbers."""
        import time

        time.sleep(30 * wait)
        return f"""{numbers[0] / numbers[1]}
        indented"""

    assert divide.run(numbers=[1, 2]) == "0.5\n        indented"
    assert "ZeroDivisionError" in divide.run(numbers=[1, 0])
    assert f"killed after {BRIEF_SECONDS} seconds" in divide.run(numbers=[1, 2], wait=True)


def test_a_function_that_cannot_travel_is_refused_at_once(sbx):
    def outer(a: int):
        """Uses a module and a variable from outside."""
        return [json.dumps(sbx) for _ in range(a)]

    def loose(a, b: int):
        """Has no annotation."""

    def rich(a: dict[str, int]):
        """Has one that a strict schema cannot hold."""

    def silent(a: int):
        pass

    causes = {outer: "uses json, sbx", loose: "argument a", rich: "argument a", silent: "docstring"}
    for function, cause in (causes | {len: "cannot be read"}).items():
        with pytest.raises(TypeError, match=cause):
            typed_tool(sbx, function)


def test_the_typed_example_runs(server):
    finished = run_python(REPOSITORY / "examples/typed/clerk.py", env=server.env)
    assert "North: 450.0" in finished.stdout, finished.stderr


def test_the_tenth_identical_failure_ends_the_loop(model, sbx):
    failing = [execute(f"echo failed in 0.{number}s; exit 1") for number in range(10)]
    read = ("sandbox_read_file", {"path": "decoy"})
    told = run(model, crew_tools(sbx), *failing, execute("touch late"), read)
    assert ["STOP" in each for each in told] == [False] * 9 + [True, True, False]
    assert "10 times in a row" in told[10] and not sbx.files.exists("late")


def test_different_failures_are_progress_and_a_success_starts_the_count_again(sbx):
    run_command = sandbox_tools(sbx, max_repeats=2)[0]
    commands = ["echo 3 failed; false", "echo 2 failed; false", "true", "echo 2 failed; false"]
    commands += ["test -e a", "test -e b"]
    assert not any("STOP" in run_command(each) for each in commands)
    assert "STOP" in run_command("test -e b")


def test_calls_are_counted_across_a_set_and_afresh_at_each_guarded_kickoff(model, sbx):
    tools, write = (
        crew_tools(sbx, max_calls=2),
        ("sandbox_write_file", {"path": "a", "content": ""}),
    )
    for _ in range(2):
        told = run(model, tools, write, execute("true"), execute("true"))
        assert ["used all 2 calls" in each for each in told] == [False, False, True]


def test_the_default_is_200_calls(sbx):
    run_command, read_file, *_ = sandbox_tools(sbx)
    for _ in range(199):
        read_file("decoy")
    assert ["STOP" in run_command("true") for _ in range(2)] == [False, True]


def test_a_missing_import_says_what_there_is_and_whether_more_can_be_had(sbx):
    site = sbx.exec("python3 -m site --user-site").stdout.strip()
    sbx.files.write(f"{site}/here-1.dist-info/METADATA", "Name: Here\nVersion: 1\n")

    def told():
        return sandbox_tools(sbx)[0]("python3 -c 'import absent'").splitlines()[-1]

    assert "minimal has these Python packages: here. You can install more with: pip" in told()
    sbx.network.set(allow=["a.test"])
    assert "only from these hosts: a.test" in told()
    sbx.network.set(internet=False)
    assert "Nothing can be installed: this sandbox cannot reach" in told()
    sbx.distrust("A page")
    assert "Nothing can be installed: outside text" in told()


def test_a_fetch_keeps_to_what_its_sandbox_denies(sbx):
    sbx.network.set(deny=[urlsplit(PAGE_URL).hostname])
    assert "block that address" in fetch_tool(sbx).run(url=PAGE_URL, file_name="a")
    sbx.network.set(internet=False)
    assert fetch_tool(sbx).run(url=PAGE_URL, file_name="a").startswith("Saved")
