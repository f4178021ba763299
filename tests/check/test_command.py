"""`sandpen check` from the command line, on each kind of project."""

import os
import subprocess
import sys

import pytest

from support.server import PROGRAMS, REPOSITORY

PYTHON = {
    "crew.py": """
        from crewai import Agent, Crew, Task
        from kit import TOOLS

        coder = Agent(role="Coder", goal="g", backstory="b", tools=TOOLS)
        work = Task(name="work", description="d", expected_output="e", agent=coder)
        crew = Crew(agents=[coder], tasks=[work])
    """,
    "kit.py": """
        from crewai_tools import FileReadTool
        from sandpen.crewai import SandboxExecTool

        TOOLS = [FileReadTool(), SandboxExecTool()]
    """,
}
YAML = {
    "src/shop/__init__.py": "",
    "src/shop/crew.py": """
        from crewai import Agent, Crew, Task
        from crewai.project import CrewBase, agent, crew, task, tool
        from crewai_tools import FileReadTool
        from sandpen.crewai import SandboxExecTool

        @CrewBase
        class Shop:
            @tool
            def reader(self):
                return FileReadTool()

            @tool
            def shell(self):
                return SandboxExecTool()

            @agent
            def coder(self):
                return Agent(config=self.agents_config["coder"])

            @task
            def plan(self):
                return Task(config=self.tasks_config["plan"])

            @task
            def work(self):
                return Task(config=self.tasks_config["work"])

            @crew
            def crew(self):
                return Crew(agents=self.agents, tasks=self.tasks)
    """,
    "src/shop/config/agents.yaml": """
        coder:
          role: Coder
          goal: g
          backstory: b
          tools: [reader, shell]
    """,
    "src/shop/config/tasks.yaml": """
        plan: &plan
          description: d
          expected_output: e
          agent: coder
          tools: [reader]
        work:
          <<: *plan
          tools: []
    """,
}
JSON = {
    "crew.jsonc": """
        {
          "name": "shop", // a comment
          "agents": ["coder"],
          "tasks": [
            {"name": "work", "description": "d", "expected_output": "e", "agent": "coder"},
          ],
        }
    """,
    "agents/coder.jsonc": """
        {"role": "Coder", "goal": "g", "backstory": "b",
         "tools": ["FileReadTool", "sandpen.crewai:SandboxExecTool"]}
    """,
}


def violations(finished):
    found = finished.report["findings"]
    return [(e["rule"], e["file"], e["line"]) for e in found if e["severity"] == "violation"]


@pytest.mark.parametrize(
    ("files", "file", "line"),
    [(PYTHON, "crew.py", 5), (YAML, "src/shop/config/tasks.yaml", 6), (JSON, "crew.jsonc", 5)],
)
def test_a_violation_has_its_place_and_fails_until_it_is_mended(
    project, command, files, file, line
):
    project(files)
    text, data = command("."), command(".", "--json")
    assert (text.returncode, data.returncode, data.report["ok"]) == (1, 1, False)
    assert violations(data) == [("mixed-task", file, line)]
    assert text.stdout.startswith(f'{file}:{line}: violation: task "work" can both read')
    assert 'reads: task "work" -> agent "Coder" -> tool "FileReadTool"' in text.stdout
    assert data.report["unresolved"] == []

    project({name: each.replace("FileReadTool", "FileWriterTool") for name, each in files.items()})
    mended = command(".", "--require-resolved")
    assert mended.returncode == 0
    assert mended.stdout.endswith("1 crew: 0 violations, 1 warning, 0 unresolved.\n")


@pytest.mark.slow
def test_it_agrees_with_check_on_what_crewai_loads(project, command):
    compare = (
        "from sandpen.crewai import check\n"
        "from crewai.project.crew_loader import load_crew\n"
        "from crew import crew\n"
        "from shop.crew import Shop\n"
        "for each in crew, Shop().crew(), load_crew('json/crew.jsonc')[0]:\n"
        "    print([(f.rule, f.message) for f in check(each).findings])"
    )
    kinds = {"python": PYTHON, "yaml": YAML, "json": JSON}
    # CrewAI's own reader, since crewai_tools cannot be imported without its optional packages.
    module = "crewai.tools.agent_tools.read_file_tool"
    for kind, files in kinds.items():
        for name, text in files.items():
            moved = text.replace("crewai_tools", module).replace('"FileRead', f'"{module}:FileRead')
            project({f"{kind}/{name}": moved.replace("FileRead", "ReadFile")})
    path = f"python:yaml/src:{REPOSITORY / 'python'}"
    env = os.environ | {"PYTHONPATH": path, "OPENAI_API_KEY": "unused"}
    live = subprocess.run([sys.executable, "-c", compare], env=env, capture_output=True, text=True)
    reports = [command(each, "--json").report["findings"] for each in kinds]
    static = [str([(f["rule"], f["message"]) for f in each]) for each in reports]
    assert live.stdout.splitlines() == static, live.stderr


def test_every_example_in_the_project_passes(command):
    sources = (REPOSITORY / "examples").rglob("*.py")
    examples = {str(each) for each in sources if "Crew(" in each.read_text()}
    assert len(examples) >= 3
    finished = command(REPOSITORY / "examples", "--json", "--require-resolved")
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert {os.path.abspath(each["file"]) for each in finished.report["crews"]} == examples


def test_nothing_in_the_project_is_run_or_imported(project, command):
    marker = "open(__import__('os').environ['MARKER'], 'w')\n"
    names = ["yaml", "json", "argparse", "sitecustomize", "sandpen/__init__", "crewai", "setup"]
    folder = project({**PYTHON, **{f"{each}.py": marker for each in names}})
    variables = {"MARKER": str(folder / "ran"), "PYTHONPATH": f".:{folder}", "PATH": str(folder)}
    assert command(".", **variables).returncode == 1
    assert not (folder / "ran").exists()
    subprocess.run([sys.executable, "-m", "sandpen.checker"], env=variables, capture_output=True)
    assert (folder / "ran").exists()


def test_the_installed_command_uses_its_own_python(project):
    project(PYTHON)
    env = {"PYTHONPATH": str(REPOSITORY / "python"), "SANDPEN_PROGRAMS": str(PROGRAMS)}
    words = [sys.executable, "-c", "from sandpen._programs import main; main()", "check", "crew.py"]
    finished = subprocess.run(words, env=env, capture_output=True, text=True)
    assert "[mixed-task]" in finished.stdout, finished.stderr


def test_what_is_not_resolved_is_said_and_can_fail_the_check(project, command):
    project(PYTHON | {"kit.py": "import plugins\nTOOLS = plugins.load()"})
    finished = command(".")
    assert finished.returncode == 0
    assert "kit.py:2: unresolved: cannot work out `plugins.load(...)` as a tool" in finished.stdout
    assert command(".", "--require-resolved").returncode == 1


@pytest.mark.parametrize("slip", [("agent: coder", "agent: Coder"), ("work:", "Work:")])
def test_a_task_whose_agent_is_not_known_may_be_any_agents(project, command, slip):
    project(YAML | {TASKS: YAML[TASKS].replace(*slip)})
    finished = command(".")
    assert finished.returncode == 1
    assert ": unresolved: " in finished.stdout


def test_a_policy_file_declares_tools(project, command):
    project(JSON | {"-policy.json": '{"neutral": ["FileReadTool"]}'})
    assert command(".", "--policy=-policy.json").returncode == 0
    for text, cause in {'{"neutral": "a"}': "list of strings", '{"nutral": []}': "has no"}.items():
        project({"policy.json": text})
        refused = command(".", "--policy", "policy.json")
        assert refused.returncode == 125
        assert cause in refused.stderr


def test_a_projects_text_cannot_command_the_terminal(project, command):
    project(PYTHON | {"crew.py": PYTHON["crew.py"].replace("Coder", r"\x1b[2J\ud800")})
    assert r'agent "\x1b[2J\ud800"' in command(".").stdout
    assert "\x1b" not in command(".", "--json").stdout


def aliases(line):
    return "a0: &a0 {k: v}\n" + "".join(line.format(n=n + 1, m=n) for n in range(40))


TASKS = "src/shop/config/tasks.yaml"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"main.py": "print(1)"}, "found no CrewAI crew"),
        ({"crew.py": "import crewai\ndef (:"}, "crew.py:2: invalid syntax"),
        ({"crew.py": "import crewai".encode("utf-16")}, "not UTF-8"),
        ({"crew.py": "crew = " + "(" * 5000}, "crew.py:1: too many nested"),
        ({"crew.py": "#" * (3 << 20)}, "larger than 2 MiB"),
        (YAML | {TASKS: "a: b\n\tc: d"}, "tasks.yaml:2: "),
        (YAML | {TASKS: "- a"}, "expected names"),
        (YAML | {TASKS: "a: !!python/object/apply:os.getpid []"}, "could not determine"),
        (YAML | {TASKS: "a: 2025-99-99"}, "not valid YAML"),
        (YAML | {TASKS: "a: &a [*a]"}, "inside its own anchor"),
        (YAML | {TASKS: "[" * 5000}, "more than 64 deep"),
        (YAML | {TASKS: aliases("a{n}: &a{n} [*a{m}, *a{m}]\n")}, "aliases written out"),
        (YAML | {TASKS: aliases("a{n}: &a{n} {{<<: [*a{m}, *a{m}]}}\n")}, "aliases written out"),
        (JSON | {"crew.jsonc": '{\n"a": 1\n"b": 2}'}, 'crew.jsonc:3: expected ","'),
        (JSON | {"crew.jsonc": "[" * 5000}, "more than 64 deep"),
        (JSON | {"crew.jsonc": '{"agents": ["x"], "tasks": []}'}, "no agents/x.jsonc"),
        (JSON | {"agents/coder.jsonc": '{"tools": "x"}'}, '"tools" must be a list'),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_be_checked_is_an_error_that_names_the_cause(project, command, files, cause):
    project(files)
    refused = command(".")
    assert (refused.returncode, refused.stdout) == (125, "")
    assert cause in refused.stderr


def test_a_missing_path_a_pipe_and_a_missing_python_are_errors(project, command):
    os.mkfifo(project(PYTHON) / "pipe.py")
    for finished, cause in [
        (command("nowhere"), "no file or folder"),
        (command("."), "not a regular file"),
        (command(".", SANDPEN_PYTHON="python3"), "whole path"),
    ]:
        assert finished.returncode == 125
        assert cause in finished.stderr


@pytest.mark.parametrize("files", [PYTHON, YAML, JSON])
def test_files_saved_on_windows_give_the_same_report(project, command, files):
    folder = project(files)
    expected = command(".").stdout
    for path in (folder / each for each in files):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert command(".").stdout == expected != ""
