"""The ways in which people write crews. Where a case can be run, `check(crew)` must agree."""

# ruff: noqa: E501

import runpy
from textwrap import dedent

import pytest

from sandpen.checker.project import check as check_files
from sandpen.crewai import check

START = """
import functools, os
from crewai import LLM, Agent, Crew, Process, Task
from crewai.tools import BaseTool, tool
from crewai.tools.agent_tools.read_file_tool import ReadFileTool
from sandpen import Sandbox
from sandpen.crewai import Policy, crew_tools, fetch_tool, guard, typed_tool
from sandpen.tools import sandbox_tools

llm = LLM(model="openai/scripted", base_url="http://127.0.0.1:1", api_key="unused")
read, run = ReadFileTool(), crew_tools()

def agent(role="A", **more):
    return Agent(role=role, goal="g", backstory="b", llm=llm, **more)

def task(who=None, **more):
    return Task(description="d", expected_output="e", agent=who, **more)

def team(*agents, **more):
    return Crew(agents=list(agents), tasks=[task(each) for each in agents], **more)

team(agent())
"""
MIXED = {"mixed-task"}
MCP = """
from crewai.mcp import MCPServerHTTP as HTTP, MCPServerStdio as Stdio
offline = Stdio(command="/usr/bin/sandpen", args=["mcp", "--no-internet"])
"""
CUSTOM = '''
@tool("Add")
def add(a: int) -> int:
    """Adds."""
    return a + 1
'''
PAIR = "a, b = agent(tools=[read]), agent('B', tools=run)\n"
ONE = "a = agent(tools=[read, *run])\n"

RUNNABLE = [
    ("crew = team(agent(tools=run))", set()),
    ("crew = team(agent(tools=run + [read]))", MIXED),
    ("crew = team(agent(tools=run[:1]))", set()),
    ("crew = team(agent(tools=[fetch_tool(), *run]))", MIXED),
    ("a = agent(tools=run)\na.tools.append(read)\ncrew = team(a)", MIXED),
    ("t = [read]\na = agent(tools=t)\nt += run\ncrew = team(a)", set()),
    ("run.append(read)\ncrew = team(agent(tools=run))", MIXED),
    ("t = [read]\nt = run\ncrew = team(agent(tools=t))", set()),
    ("crew = team(agent(tools=[read]))\ncrew.tasks[0].tools.extend(run)", MIXED),
    (ONE + "crew = Crew(agents=[a], tasks=[task(a, tools=run)])", set()),
    (ONE + "crew = Crew(agents=[a], tasks=[task(a, tools=[])])", MIXED),
    (PAIR + "crew = team(a, b)", {"hand-off"}),
    (PAIR + "crew = team(b, a)", set()),
    (PAIR + "crew = Crew(agents=[a, b], tasks=[task(a), task(b, context=[])])", set()),
    (PAIR + "a.allow_delegation = True\ncrew = Crew(agents=[a, b], tasks=[task(a)])", MIXED),
    (PAIR + "crew = Crew(agents=[a, b], tasks=[task()], process=Process.hierarchical, manager_llm=llm)", MIXED),
    ("crew = team(*[agent(each, tools=run) for each in ('A', 'B')])", {"executors"}),
    ("crew = team(agent(tools=run, max_iter=500))", {"max-iter"}),
    ("crew = team(agent(tools=run), cache=True)", set()),
    ("crew = team(agent(tools=run, mcps=['https://127.0.0.1:1/mcp']))", MIXED),
    (MCP + "crew = team(agent(mcps=[Stdio(command='sandpen', args=['mcp'])]))", MIXED),
    (MCP + "crew = team(agent(mcps=[offline]))", set()),
    (MCP + "crew = team(agent(mcps=[offline, 'https://127.0.0.1:1/mcp']))", MIXED),
    (MCP + "crew = team(agent(mcps=[offline], tools=[read]))", MIXED),
    (MCP + "crew = team(agent(tools=[read]), agent('B', mcps=[offline]))", {"uncontained"}),
    (MCP + "crew = team(agent(mcps=[HTTP(url=f'{os.getcwd()}/sandpen/mcp?session=a')]))", MIXED),
    (MCP + "crew = team(agent(mcps=[HTTP(url='http://127.0.0.1:1/sandpen/mcp?internet=false')]))", set()),
    ("crew = team(agent(tools=run, multimodal=True))", MIXED),
    ("crew = team(agent(allow_code_execution=True, code_execution_mode='safe'))", {"allow-code-execution", "code-execution-mode"}),
    ("crew = team(agent(allow_code_execution=True))", {"allow-code-execution"}),
    (CUSTOM + "crew = team(agent(tools=[add, *run]))", MIXED),
    (CUSTOM.replace('tool("Add")', "typed_tool(None)") + "crew = team(agent(tools=[add, read]))", set()),
    ("class Mine(ReadFileTool): pass\ncrew = team(agent(tools=[Mine(), *run]))", MIXED),
    ("kits = {'A': [read], 'B': run}\ncrew = team(*(agent(k, tools=v) for k, v in kits.items()))", {"hand-off"}),
    ("@functools.cache\ndef one(): return agent(tools=run)\ncrew = team(one(), one())", set()),
    ("crew = team(functools.partial(agent, tools=[read, *run])())", MIXED),
    (
        """
        class Coder(Agent):
            def __init__(self, extra=None):
                super().__init__(role="A", goal="g", backstory="b", llm=llm, tools=run + (extra or []))
        crew = team(Coder([read]))
        """,
        MIXED,
    ),
    (
        """
        class Base:
            def __init__(self): self.kit = [read]
            @property
            def tools(self): return self.kit
        class Factory(Base):
            def build(self): return team(agent(tools=self.tools + run))
        crew = Factory().build()
        """,
        MIXED,
    ),
]  # fmt: skip

BOX = (
    "with Sandbox.create({}) as sbx:\n    team(agent(tools=[tool(f) for f in sandbox_tools(sbx)]))"
)
STATIC = [
    ("t = [*run]\nif os.getenv('X'):\n    t.append(read)\nteam(agent(tools=t))", MIXED),
    ("t = [*run]\nif False:\n    t.append(read)\nteam(agent(tools=t))", set()),
    (ONE + "Crew(agents=[a], tasks=[task(a, tools=run if os.getenv('X') else [])])", MIXED),
    ("t = [read]\n" + "t = t[:]\nt.remove(read)\n" * 40 + "team(agent(tools=t + run))", MIXED),
    ("def never_called():\n    return team(agent(tools=[read, *run]))", MIXED),
    ("agent(tools=[read, *run]).kickoff('hello')", MIXED),
    ("a = agent(tools=[read, *run])\nteam(a).kickoff()\na.tools = run", MIXED),
    (CUSTOM + "guard(team(agent(tools=[add, *run])), Policy(neutral=['Add']))", set()),
    (CUSTOM.replace("a + 1", "eval(a)") + "team(agent(tools=[add]))", {"may-execute"}),
    (PAIR + "guard(team(a, b), policy=Policy(executors=['A']))", {"executors", "hand-off"}),
    ("team(agent(tools=run), memory=True)", {"hand-off"}),
    ("team(agent(tools=run, a2a=[object()]))", MIXED),
    ("import crewai_tools as t\nteam(agent(tools=[t.CodeInterpreterTool(unsafe_mode=True)]))", {"code-interpreter", "unsafe-mode"}),
    ("from crewai_tools import *\nteam(agent(tools=[E2BExecTool()]), cache=True)", {"cached-execution"}),
    (BOX.format("env={'MODE': 'test'}"), set()),
    (BOX.format("env={'OPENAI_API_KEY': 'x'}"), {"model-key"}),
    (BOX.format("env={'K': os.environ['ANTHROPIC_API_KEY']}"), {"model-key"}),
    (BOX.format("env={**os.environ}"), {"model-key"}),
    (BOX.format("volumes=[{'volume': 'v', 'path': '/v'}]"), {"lasting-state"}),
    (BOX.format("volumes=[{'volume': 'v', 'path': '/v', 'mode': 'ro'}]"), set()),
    ("team(agent(tools=crew_tools(Sandbox.connect('old'))))", {"lasting-state"}),
]  # fmt: skip


def rules(findings):
    return {each.rule for each in findings} - {"open-egress"}


@pytest.mark.parametrize(("code", "expected"), RUNNABLE + STATIC)
def test_the_findings_are_those_of_the_crew_that_the_code_makes(project, code, expected):
    folder = project({"crew.py": START + dedent(code)})
    result = check_files(".")
    assert (rules(result.findings), result.unresolved) == (expected, set())
    if (code, expected) in RUNNABLE:
        crew = runpy.run_path(str(folder / "crew.py"))["crew"]
        assert rules(check(crew).findings) == expected


@pytest.mark.parametrize("call", ["guard", "check"])
def test_the_guard_is_advised_only_where_there_is_none(project, call):
    code = f"from sandpen.crewai import check\n{PAIR}crew = team(a, b)\n{call}(crew)"
    folder = project({"crew.py": START + code})
    crew = runpy.run_path(str(folder / "crew.py"))["crew"]
    for findings in (check_files(".").findings, check(crew).findings):
        advised = {each.rule: "under guard(crew)" in each.fix for each in findings}
        assert advised == dict.fromkeys(["hand-off", "open-egress"], call == "check")


@pytest.mark.parametrize(
    ("network", "is_open"),
    [("None", True), ("{'allow': ['@pypi']}", False), ("{'internet': False}", False)],
)
def test_open_egress_is_read_from_the_sandboxs_settings(project, network, is_open):
    project({"crew.py": START + BOX.format(f"network={network}")})
    assert [each.rule for each in check_files(".").findings] == ["open-egress"] * is_open


@pytest.mark.parametrize(
    "line",
    [
        "from shop.kit import TOOLS",
        "from ..kit import TOOLS",
        "from .. import kit\nTOOLS = kit.TOOLS",
        "import shop.kit\nTOOLS = shop.kit.TOOLS",
        "from shop import *",
        "import yaml\nTOOLS = [*run, {'r': read}[yaml.safe_load(open('a.yaml'))['k']]]",
    ],
)
def test_tools_are_followed_into_other_files(project, line):
    project(
        {
            "pyproject.toml": "",
            "a.yaml": "k: r",
            "src/shop/__init__.py": "from .kit import TOOLS",
            "src/shop/kit.py": "import shop\nfrom crewai_tools import *\nTOOLS = [RagTool(), E2BExecTool()]",
            "src/shop/crews/one.py": f"{START}{line}\nteam(agent(tools=TOOLS))",
        }
    )
    for path in (".", "src/shop/crews/one.py"):
        result = check_files(path)
        assert (rules(result.findings), result.unresolved) == (MIXED, set())


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def build(extra):\n    return team(agent(tools=run + extra))", "`extra` as a tool"),
        ("import other\nteam(agent(**other.settings()))", "as settings of the agent"),
        ("import other\nCrew(agents=[agent()], tasks=other.tasks)", "as the crew's tasks"),
        ("team(agent(allow_delegation=os.getenv('X')))", "so it counts as set"),
        ("a = [1]\n" + "a = a + a\n" * 60, "more than 10000 items"),
        ("a = 1" + " + 1" * 900, "nested too deeply"),
        (
            "def f0(): pass\n"
            + "".join(f"def f{n + 1}(): f{n}(); f{n}()\n" for n in range(40))
            + "f40()",
            "more than 500000 steps",
        ),
    ],
    ids=range(7),
)
def test_what_cannot_be_followed_is_said(project, code, said):
    project({"crew.py": START + code})
    assert any(said in message for _, message in check_files(".").unresolved)
