"""Real crews with `mcps=`. CrewAI connects anew for each call."""

import sys

import pytest
from crewai import LLM, Agent, Crew, Task
from crewai.mcp import MCPServerHTTP, MCPServerStdio
from scripted_model import ScriptedModel

from sandpen.crewai import Policy, check, guard
from support.mcp_clients import bearer, url_of
from support.server import PROGRAMS

STEPS = [
    ("Write a text file", {"path": "sum.sh", "content": "echo total=$((6 * 7))"}),
    ("Run a shell command", {"command": "sh sum.sh | tee total"}),
]


def script(conversation):
    """CrewAI makes up the tools' names, so they are found by their descriptions."""
    if len(conversation.results) == len(STEPS):
        return conversation.results[-1]
    described, arguments = STEPS[len(conversation.results)]
    tools = [each["function"] for each in conversation.request["tools"]]
    return [(next(each["name"] for each in tools if described in each["description"]), arguments)]


@pytest.fixture
def crew_with(_on_the_island):
    with ScriptedModel(script) as model:

        def make(entry):
            llm = LLM(model="openai/scripted", base_url=model.url, api_key="unused")
            agent = Agent(role="Clerk", goal="Add", backstory="Exact.", llm=llm, mcps=[entry])
            task = Task(description="Add it up.", expected_output="The total", agent=agent)
            return Crew(agents=[agent], tasks=[task])

        yield make


def stdio(server, *flags, command="sandpen"):
    env = server.env | {"PATH": f"{PROGRAMS}:{server.env['PATH']}"}
    return MCPServerStdio(
        command=command, args=[*flags, "--image=minimal", "--session=crew"], env=env
    )


def test_a_guarded_crew_works_in_one_sandbox_over_stdio(server, client, crew_with):
    crew = crew_with(stdio(server, "mcp", "--no-internet"))
    assert "total=42" in guard(crew).kickoff().raw
    assert len(list(client.sandboxes.list())) == 1


def test_a_crew_works_over_http(server, client, crew_with):
    url = url_of(server, image="minimal", session="crew")
    crew = crew_with(MCPServerHTTP(url=url, headers=bearer(server.api_key)))
    (violation,) = check(crew).violations
    assert violation.rule == "mixed-task" and "internet=false" in violation.fix
    assert check(crew, Policy(executes=["mcps"]))
    answer = crew.kickoff().raw
    (made,) = client.sandboxes.list()
    assert client.sandboxes.connect(made.id).files.read_text("total") == "total=42\n"
    if sys.version_info < (3, 12) and "Error during MCP client disconnect" in answer:
        pytest.xfail("before Python 3.12, CrewAI loses the result of any MCP call over HTTP")
    assert "total=42" in answer


def test_the_guard_knows_the_tools_when_it_cannot_recognise_the_server(
    server, client, crew_with, tmp_path
):
    wrapper = tmp_path / "tools"
    wrapper.write_text('#!/bin/sh\nexec sandpen mcp "$@"\n')
    wrapper.chmod(0o755)
    crew = crew_with(stdio(server, command=str(wrapper)))
    assert check(crew)
    assert "executes code" in guard(crew).kickoff().raw
    assert not list(client.sandboxes.list())
