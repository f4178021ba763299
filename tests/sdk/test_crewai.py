"""The tools inside real CrewAI crews. Only the model is scripted."""

import asyncio
import json

import pytest
from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from scripted_model import ScriptedModel

from sandpen.crewai import SandboxExecTool, crew_tools
from sandpen.tools import sandbox_tools
from support.programs import output_of


def functions(sbx):
    return [tool(function) for function in sandbox_tools(sbx)]


both_kinds = pytest.mark.parametrize("make_tools", [functions, crew_tools])


def execute(command):
    return ("sandbox_exec", {"command": command, "cwd": None, "timeout_seconds": None})


def in_turn(*replies):
    """A script that gives `replies` in turn to each agent, and then a final answer."""

    def script(conversation):
        turn = len(conversation.said("assistant"))
        return replies[turn] if turn < len(replies) else "Done."

    return script


def kickoff(script, *toolsets, model="openai/scripted", **options):
    """Runs an agent for each set of tools. Gives the requests that the model got."""
    with ScriptedModel(script) as server:
        llm = LLM(model=model, base_url=server.url, api_key="unused")
        agents = [
            Agent(role=f"Worker {number}", goal="Work", backstory="None", tools=tools, llm=llm)
            for number, tools in enumerate(toolsets)
        ]
        tasks = [Task(description="Work.", expected_output="Text", agent=each) for each in agents]
        Crew(agents=agents, tasks=tasks, **options).kickoff()
        return server.conversations


@both_kinds
def test_strict_schemas_are_flat_and_let_optional_arguments_be_null(scripted, make_tools):
    request = kickoff(in_turn(), make_tools(scripted.sandbox()))[0].request
    seen = {}
    for function in (each["function"] for each in request["tools"]):
        properties = function["parameters"]["properties"]
        assert function["strict"] and set(function["parameters"]["required"]) == set(properties)
        assert len(function["description"]) <= 1024
        for name, schema in properties.items():
            types = [each["type"] for each in schema.get("anyOf", [schema])]
            seen[f"{function['name']}.{name}"] = types
            [line] = [each for each in function["description"].split("\n") if f" {name}: " in each]
            assert ("Null means" in line) == ("null" in types)
    assert seen == {
        "sandbox_exec.command": ["string"],
        "sandbox_exec.cwd": ["string", "null"],
        "sandbox_exec.timeout_seconds": ["integer", "null"],
        "sandbox_read_file.path": ["string"],
        "sandbox_write_file.path": ["string"],
        "sandbox_write_file.content": ["string"],
        "sandbox_list_files.path": ["string", "null"],
        "sandbox_list_files.depth": ["integer", "null"],
    }


@pytest.mark.parametrize(("make_tools", "runs"), [(crew_tools, 2), (functions, 1)])
def test_a_crew_s_cache_skips_a_repeat_only_for_plain_functions(sbx, make_tools, runs):
    again = [execute("echo x >>log")]
    kickoff(in_turn(again, again), make_tools(sbx), cache=True)
    assert sbx.files.read_text("log") == "x\n" * runs


def test_the_classes_run_the_calls_of_one_reply_in_order(sbx):
    calls = [execute(f"sleep 0.0{9 - number}; echo {number} >>log") for number in range(8)]
    calls += [("sandbox_write_file", {"path": "end", "content": "end"}), execute("cat log end")]
    last = kickoff(in_turn(calls), crew_tools(sbx))[-1].results[-1]
    assert last.endswith("0\n1\n2\n3\n4\n5\n6\n7\nend")


@pytest.mark.parametrize(("sets", "overlap"), [(1, False), (2, True)])
def test_the_functions_of_one_set_never_overlap(sbx, sets, overlap):
    run = sandbox_tools(sbx, prefix="a")[0], sandbox_tools(sbx, prefix="b")[0]
    command = {"command": "echo in >>log; sleep 0.5; echo out >>log"}
    calls = [("a_exec", command), (run[sets - 1].__name__, command)]
    kickoff(in_turn(calls), [tool(each) for each in run])
    assert sbx.files.read_text("log").startswith("in\nin\n") == overlap


@both_kinds
def test_a_failing_command_runs_once_on_the_text_path(sbx, make_tools):
    action = json.dumps({"command": "echo x >>log; echo broke; exit 1"})

    def script(conversation):
        if "stdout:\nbroke" in "".join(conversation.said("assistant", "user")):
            return "Thought: I know\nFinal Answer: It broke."
        return f"Thought: Try\nAction: sandbox_exec\nAction Input: {action}"

    conversations = kickoff(script, make_tools(sbx), model="openai/o1-scripted")
    assert "tools" not in conversations[0].request
    assert (len(conversations), sbx.files.read_text("log")) == (2, "x\n")


def test_agents_share_a_sandbox_or_have_their_own(new_sandbox):
    shared, own = new_sandbox(), new_sandbox()
    kickoff(in_turn([execute("echo x >>log")]), *map(crew_tools, [shared, own, shared]))
    assert (shared.files.read_text("log"), own.files.read_text("log")) == ("x\nx\n", "x\n")


@both_kinds
def test_the_model_is_told_to_stop_when_the_sandbox_is_gone(sbx, make_tools):
    tools = make_tools(sbx)
    sbx.stop()
    [result] = kickoff(in_turn([execute("true")]), tools)[-1].results
    assert result.startswith("STOP. The sandbox is gone")


def test_a_tool_comes_back_from_a_checkpoint_with_its_sandbox(
    default_server, scripted, sbx, tmp_path
):
    saved = SandboxExecTool(sbx, download_to=tmp_path).model_dump_json()
    llm = LLM(model="openai/scripted", base_url=scripted.url, api_key="unused")
    agent = Agent(role="Worker", goal="Work", backstory="None", tools=[json.loads(saved)], llm=llm)
    [restored] = agent.tools
    assert "was copied" in asyncio.run(restored.arun(command="mkdir outputs; touch outputs/a"))
    assert sbx.files.exists("outputs/a") and (tmp_path / "outputs/a").exists()
    assert not restored.cache_function({}, "")


def test_a_variable_names_the_sandbox_of_tools_without_one(default_server, sbx, monkeypatch):
    monkeypatch.setenv("SANDPEN_SANDBOX", "no-such-sandbox")
    assert SandboxExecTool().run(command="true").startswith("STOP. There is no sandbox: ")
    monkeypatch.setenv("SANDPEN_SANDBOX", sbx.id)
    SandboxExecTool().run(command="touch here")
    assert sbx.files.exists("here")


@pytest.mark.slow
def test_a_json_project_gets_one_sandbox_which_ends_with_the_process(start_server, tmp_path):
    server = start_server()
    write = ("sandbox_write_file", {"path": "note", "content": "from JSON"})
    with ScriptedModel(in_turn([write], [execute("cat note")])) as model:
        agent = {
            "role": "Coder",
            "goal": "Work",
            "backstory": "None",
            "llm": {"model": "openai/scripted", "base_url": model.url, "api_key": "unused"},
            "tools": ["sandpen.crewai:SandboxExecTool", "sandpen.crewai:SandboxWriteFileTool"],
        }
        task = {"name": "work", "description": "Work.", "expected_output": "Text", "agent": "coder"}
        (tmp_path / "agents").mkdir()
        (tmp_path / "agents/coder.jsonc").write_text(json.dumps(agent))
        (tmp_path / "crew.jsonc").write_text(json.dumps({"agents": ["coder"], "tasks": [task]}))
        code = """
            from crewai.project.crew_loader import load_crew
            from sandpen import Sandbox
            crew, _ = load_crew("crew.jsonc")
            assert not Sandbox.list(), "loading the project started a sandbox"
            crew.kickoff()
        """
        output_of(code, env={**server.env, **model.environment}, cwd=tmp_path)
    assert model.conversations[-1].results[-1].endswith("from JSON")
    with server.client() as client:
        assert [each.stop_reason for each in client.sandboxes.list(state="all")] == ["requested"]
