"""`sandpen agent import`, from a CrewAI project to agents that work."""

import json
import signal
import subprocess
import sys
import textwrap
from contextlib import closing

import pytest

from support.account import unique
from support.agents import Desk, order
from support.server import PROGRAMS, wait_until
from support.terminal import typed

YAML_PROJECT = {
    "crew.py": """
        from pathlib import Path
        from crewai import LLM, Agent, Crew, Task
        from crewai.project import CrewBase, agent, crew, llm, task
        from crewai.tools import tool
        from crewai_tools import CodeInterpreterTool, FileWriterTool
        from crewai_tools import ScrapeWebsiteTool, SerperDevTool

        Path(__file__).with_name("ran").touch()

        @tool("Ledger")
        def ledger(query): ...

        @CrewBase
        class Recalls:
            @llm
            def careful(self):
                return LLM(model="anthropic/claude-x", temperature=0.1, api_key="sk-private")
            @agent
            def researcher(self):
                site = ScrapeWebsiteTool(website_url="https://recalls.example.org/new")
                tools = [SerperDevTool(), site, ledger, CodeInterpreterTool()]
                return Agent(config=self.agents_config["researcher"], tools=tools)
            @agent
            def analyst(self):
                return Agent(config=self.agents_config["analyst"], allow_code_execution=True)
            @agent
            def writer(self):
                return Agent(config=self.agents_config["writer"])
            @task
            def find(self):
                return Task(config=self.tasks_config["find"])
            @task
            def count(self):
                return Task(config=self.tasks_config["count"])
            @task
            def write(self):
                return Task(config=self.tasks_config["write"], tools=[FileWriterTool()])
            @crew
            def crew(self):
                return Crew(agents=self.agents, tasks=self.tasks, memory=True)
    """,
    "config/agents.yaml": """
        researcher:
          role: >
            {topic} Researcher
          goal: Find {topic} recalls in {year}
          backstory: Thorough.
          llm: openai/gpt-4o
          max_iter: 7
        analyst: {role: Analyst, goal: Count, backstory: Exact., llm: careful}
        writer: {role: Writer, goal: Write, backstory: Brief., llm: gemini/flash}
    """,
    "config/tasks.yaml": """
        find: {description: Search the news, expected_output: A list, agent: researcher}
        count: {description: Add them up, expected_output: A sum, agent: analyst}
        write:
          description: Sum it up
          expected_output: A page
          agent: writer
          context: [find, count]
          output_file: page.md
    """,
}

PAIR = """
    from crewai import Agent, Crew, Process, Task
    def build(city):
        a = Agent(role="Scout", goal=f"See {city}", backstory="b", %s)
        b = Agent(role="Guide", goal="g", backstory="b")
        look = Task(description="Look", expected_output="e", agent=a)
        return Crew(agents=[a, b], tasks=[look], %s)
"""


@pytest.fixture
def api(server):
    """A project of its own, since a crew's names are fixed."""
    with closing(Desk(server)) as owner:
        key = owner.key(role="full", project=unique("crew"))
    with closing(Desk(server, key)) as desk:
        desk.env = {**server.env, "SANDPEN_API_KEY": key, "SANDPEN_PYTHON": sys.executable}
        yield desk


@pytest.fixture
def load(cli, api, tmp_path):
    """Writes a project and imports it."""

    def run(files, *options, answer=None):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        words, settings = ("agent", "import", ".", *options), {"env": api.env, "cwd": tmp_path}
        return typed(cli, answer, *words, **settings) if answer else cli(*words, **settings)

    return run


def declared(api):
    return {each["name"]: each for each in api.call("GET", "agents")["items"]}


def routes(api):
    return {name: sorted(each["hands_to"]) for name, each in declared(api).items()}


def test_a_project_becomes_agents_and_the_rest_is_named(load, api, tmp_path):
    done = load(
        YAML_PROJECT, "--yes", "--json", "--input", "topic=Battery", "--allow-host", "a.example.org"
    )
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / "ran").exists()
    assert routes(api) == {"Researcher": ["Analyst", "Writer"], "Analyst": ["Writer"], "Writer": []}
    researcher, analyst, writer = map(declared(api).get, ("Researcher", "Analyst", "Writer"))
    assert (researcher["identity"], researcher["soul"]) == ("Battery Researcher", "Thorough.")
    assert researcher["instructions"].startswith(
        "Find Battery recalls in {year}\n\nTask 1: Search the news\nExpected output: A list\n"
        "Then use hand_off to give @analyst, @writer"
    )
    assert "Task 1 from @researcher and Task 2 from @analyst" in writer["instructions"]
    assert researcher["allow_hosts"] == ["recalls.example.org", "a.example.org"]
    assert researcher["limits"]["max_tool_rounds"] == 7
    assert [(e["provider"], e["model"], e["tools"]) for e in (researcher, analyst, writer)] == [
        ("openai", "gpt-4o", ["web_search", "http_fetch"]),
        ("anthropic", "claude-x", ["sandbox_exec"]),
        ("mock", "", ["write_file"]),
    ]

    result = json.loads(done.stdout)
    assert result["start_with"] == ["researcher"]
    expected = ["{year}", "tool Ledger", "code execution of Researcher", "model key of Analyst"]
    expected += ["temperature", "gemini/flash", "output_file", "memory"]
    assert len(result["not_carried"]) == len(expected)
    for part in expected:
        (note,) = [each for each in result["not_carried"] if part in each["message"]]
        assert f"{note['file']}:{note['line']}: {note['message']}" in done.stderr
    assert "sk-private" not in done.stdout + done.stderr


def test_an_imported_crew_hands_work_on_and_can_be_imported_again(load, api, cli):
    assert load(YAML_PROJECT, "--yes", "--provider", "mock").returncode == 0
    said = cli("chat", "researcher", order("hand_off", to="analyst", text="three"), env=api.env)
    assert "Researcher -> Analyst: three\n" in said.stdout
    assert "\nAnalyst: Echo: " in said.stdout
    api.call("PATCH", "agents/researcher", {"allow_hosts": ["later.example.org"]})
    before = declared(api)

    edited = YAML_PROJECT["config/tasks.yaml"].replace("[find, count]", "[count]")
    again = load({"config/tasks.yaml": edited}, "--yes", "--provider", "mock")
    assert again.stdout.count("updated") == 3
    after = declared(api)
    assert [each["id"] for each in after.values()] == [each["id"] for each in before.values()]
    assert after["Researcher"]["hands_to"] == ["Analyst"]
    assert "later.example.org" in after["Researcher"]["allow_hosts"]

    api.call("PATCH", "agents/researcher", {"key_secret": "KEPT"})
    assert "key_secret: KEPT" in load({}, "--provider", "mock", answer="n\n").stderr


@pytest.mark.parametrize(
    ("agent", "crew", "expected"),
    [
        ("", "", {"Scout": [], "Guide": []}),
        ("allow_delegation=True", "", {"Scout": ["Guide"], "Guide": ["Scout"]}),
        (
            "",
            "process=Process.hierarchical, manager_llm='gpt-4o'",
            {
                "Crew Manager": ["Guide", "Scout"],
                "Scout": ["Crew Manager"],
                "Guide": ["Crew Manager"],
            },
        ),
    ],
)
def test_delegation_and_managers_become_routes(load, api, agent, crew, expected):
    assert load({"main.py": PAIR % (agent, crew)}, "-y", "--input", "city=Oslo").returncode == 0
    assert routes(api) == expected
    assert declared(api)["Scout"]["instructions"].startswith("See Oslo")


def test_a_json_project_with_a_manager(load, api):
    task = {"description": "Look", "expected_output": "e", "agent": "scout"}
    crew = {
        "agents": ["scout"],
        "tasks": [task],
        "process": "hierarchical",
        "manager_agent": "boss",
    }
    scout = {"role": "Scout", "goal": "g", "llm": "ollama/llama3", "tools": ["SerperDevTool"]}
    boss = {"role": "Boss", "goal": "g", "llm": {"model": "openrouter/acme/big"}}
    files = {"crew.jsonc": crew, "agents/scout.jsonc": scout, "agents/boss.jsonc": boss}
    done = load({name: json.dumps(each) for name, each in files.items()}, "-y")
    assert "not carried over" not in done.stderr
    assert "`sandpen chat boss TEXT`" in done.stderr
    assert routes(api) == {"Scout": ["Boss"], "Boss": ["Scout"]}
    scout, boss = map(declared(api).get, ("Scout", "Boss"))
    assert (scout["provider"], scout["model"], scout["tools"]) == (
        "ollama",
        "llama3",
        ["web_search"],
    )
    assert (boss["provider"], boss["model"]) == ("openrouter", "acme/big")
    assert "Task 1, for @scout: Look" in boss["instructions"]


@pytest.mark.slow
def test_it_asks_first(load, api):
    assert "Add --yes" in load({"main.py": PAIR % ("allow_delegation=True", "")}).stderr
    assert "hands_to: Guide" in load({}, answer="n\n").stderr
    assert declared(api) == {}
    assert load({}, answer="y\n").returncode == 0
    assert len(declared(api)) == 2


def test_another_agent_of_the_name_is_overwritten_only_on_request(load, api):
    api.agent("guide", identity="Someone else")
    refused = load({"main.py": PAIR % ("", "")}, "-y")
    assert (refused.returncode, list(declared(api))) == (125, ["guide"])
    assert "--replace" in refused.stderr
    assert load({}, "-y", "--replace").returncode == 0
    assert declared(api)["Guide"]["identity"] == "Guide"


def test_a_refusal_halfway_removes_the_new_agents(load, api):
    api.call("POST", "channels", {"name": "Writer"})
    refused = load(YAML_PROJECT, "-y")
    assert (refused.returncode, refused.stdout, declared(api)) == (125, "", {})
    assert "Writer" in refused.stderr.splitlines()[-1] + refused.stderr.splitlines()[-2]


def test_a_refusal_halfway_puts_back_the_old_agents(load, api, server):
    api.agent("Researcher", identity="{topic} Researcher", tools=["list_dir"])
    api.agent("Analyst", identity="Analyst")
    skill = "---\nname: s\ndescription: d\nallowed-tools: web_search\n---\n"
    request = api.call("POST", "agents/analyst/skills", {"files": {"SKILL.md": skill}})
    with closing(Desk(server)) as owner:
        owner.approve(request["id"])
    before = declared(api)

    refused = load(YAML_PROJECT, "-y")
    assert refused.returncode == 125
    assert "Analyst could both read" in refused.stderr
    after = declared(api)
    assert after["Researcher"].pop("updated_at") != before["Researcher"].pop("updated_at")
    assert after == before


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.py": "x = 1"}, "found no CrewAI"),
        ({"crew.py": "import crewai\ndef ("}, "crew.py:2"),
        (YAML_PROJECT | {"config/agents.yaml": ""}, "found no role"),
    ],
)
def test_what_cannot_be_read_is_named(load, files, cause):
    refused = load(files, "-y")
    assert (refused.returncode, refused.stdout) == (125, "")
    assert cause in refused.stderr


@pytest.mark.slow
def test_ctrl_c_undoes_it(api, tmp_path):
    lines = [f"Agent(role='Number {number}', goal='g')" for number in range(200)]
    (tmp_path / "main.py").write_text("\n".join(["from crewai import Agent", *lines]))
    command = [PROGRAMS / "sandpen", "agent", "import", tmp_path, "-y", "--provider", "mock"]
    with subprocess.Popen(command, env=api.env, stdout=subprocess.DEVNULL) as running:
        wait_until(lambda: declared(api), "the first agent is declared")
        running.send_signal(signal.SIGINT)
        assert running.wait(60) == -signal.SIGINT
    assert declared(api) == {}
