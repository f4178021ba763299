"""`check` on live crews, and the catalogue against the installed `crewai_tools`."""

import ast
from importlib.util import find_spec
from pathlib import Path

import pytest
from crewai import Crew, Process
from crewai.tools import BaseTool, tool

from guard.crews import agent, read_page, task
from sandpen.crewai import Policy, check, crew_tools, fetch_tool, typed_tool
from sandpen.policy import classify
from sandpen.policy.hosts import narrow
from sandpen.tools import sandbox_tools


@pytest.fixture
def sbx(new_sandbox):
    return new_sandbox(network={"internet": False})


def crew_of(*agents, **options):
    return Crew(agents=list(agents), tasks=[task(each) for each in agents], **options)


def rules(crew, **policy):
    return sorted(each.rule for each in check(crew, Policy(**policy)).findings)


def named(class_name, **fields):
    """A stand-in for a class that is not installed, or needs a service."""
    members = {"__annotations__": dict.fromkeys(fields, bool), "_run": lambda self: "", **fields}
    kind = type(class_name, (BaseTool,), {"__module__": __name__, **members})
    return kind(name=class_name, description="A tool.")


def test_every_installed_tool_class_is_classified():
    sources = Path(find_spec("crewai_tools").origin).parent.rglob("*.py")
    nodes = (node for path in sources for node in ast.walk(ast.parse(path.read_bytes())))
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    tools = {"BaseTool"}
    while more := {c.name for c in classes if tools & set(map(ast.unparse, c.bases))} - tools:
        tools |= more
    assert len(tools) > 100
    assert sorted(name for name in tools - {"BaseTool"} if classify(name) is None) == []


def test_a_violation_has_its_path_and_its_fix(model, sbx):
    lead = agent(model, "Lead", [read_page], allow_delegation=True)
    crew = Crew(
        agents=[lead, agent(model, "Analyst", crew_tools(sbx))], tasks=[task(lead, name="Plan")]
    )
    report = check(crew)
    (finding,) = report.violations
    assert not report and finding.paths == (
        'reads: task "Plan" -> agent "Lead" -> tool "read_page"',
        'executes: task "Plan" -> agent "Lead" -> delegates to agent "Analyst" '
        '-> tool "sandbox_exec"',
    )
    assert "allow_delegation=False" in finding.fix and "neutral=['read_page']" in finding.fix
    assert check(crew, Policy(neutral=["read_page"]))


def test_a_tasks_tools_override_its_agents_unless_they_are_empty(model, sbx):
    both = agent(model, "Both", [read_page, *crew_tools(sbx)])
    assert rules(Crew(agents=[both], tasks=[task(both, tools=[])])) == ["mixed-task"]
    tasks = [task(both, tools=[read_page]), task(both, tools=crew_tools(sbx))]
    assert rules(Crew(agents=[both], tasks=tasks)) == ["hand-off"]
    tasks[1].context = []
    assert rules(Crew(agents=[both], tasks=tasks)) == []


def double(number: int) -> int:
    """Doubles a number."""
    return 2 * number


def test_what_each_kind_of_tool_counts_as(model, sbx):
    def beside(tools, other, **policy):
        return rules(crew_of(agent(model, "A", [*tools, other])), **policy)

    functions = [tool(each) for each in sandbox_tools(sbx, python=True)]
    assert beside(functions, typed_tool(sbx, double)) == []
    assert beside([read_page], typed_tool(sbx, double)) == []
    assert beside(functions, fetch_tool(sbx)) == ["mixed-task"]
    assert beside([read_page], functions[0], neutral=["sandbox_exec"]) == ["mixed-task"]
    assert beside([read_page], named("E2BExecTool")) == ["mixed-task"]
    # Only CrewAI's own class is known to be harmless.
    assert beside(functions, named("WaitTool")) == ["mixed-task"]
    assert beside(functions, named("WaitTool"), neutral=["WaitTool"]) == []


def test_implicit_tools_count(model, sbx):
    for option in ({"apps": ["gmail"]}, {"mcps": ["https://mcp.invalid/"]}, {"multimodal": True}):
        assert rules(crew_of(agent(model, "A", crew_tools(sbx), **option))) == ["mixed-task"]
    crew = crew_of(agent(model, "A", crew_tools(sbx)))
    crew.tasks[0].input_files = {"report": object()}
    assert rules(crew) == ["mixed-task"]
    model.llm.builtin_tools = ["web_search"]
    assert rules(crew_of(agent(model, "A", crew_tools(sbx)))) == ["mixed-task"]


def test_execution_outside_a_sandbox(model):
    old = agent(model, "Old", allow_code_execution=True, code_execution_mode="unsafe")
    assert rules(crew_of(old)) == ["allow-code-execution", "code-execution-mode"]
    interpreter = named("CodeInterpreterTool", unsafe_mode=True)
    assert rules(crew_of(agent(model, "A", [interpreter]))) == ["code-interpreter", "unsafe-mode"]
    elsewhere = agent(model, "A", [named("E2BExecTool")])
    assert rules(crew_of(agent(model, "Gatherer", [read_page]), elsewhere)) == ["uncontained"]


def test_who_may_execute_and_for_how_long(model, sbx):
    two = crew_of(agent(model, "A", crew_tools(sbx)), agent(model, "B", crew_tools(sbx)))
    assert rules(two) == rules(two, executors=["A"]) == ["executors"]
    assert rules(two, executors=["A", "B"]) == []
    tireless = crew_of(
        agent(model, "A", crew_tools(sbx), max_iter=101), agent(model, "B", max_iter=999)
    )
    assert (rules(tireless), rules(tireless, max_iter=101)) == (["max-iter"], [])
    managed = crew_of(two.agents[0], process=Process.hierarchical, manager_llm=model.llm)
    assert rules(managed) == []


def test_cached_execution(model, sbx):
    functions = [tool(each) for each in sandbox_tools(sbx)]
    assert rules(crew_of(agent(model, "A", functions))) == []
    assert rules(crew_of(agent(model, "A", functions), cache=True)) == ["cached-execution"]
    assert rules(crew_of(agent(model, "A", functions, cache=True))) == ["cached-execution"]
    assert rules(crew_of(agent(model, "A", crew_tools(sbx)), cache=True)) == []


def test_what_a_sandbox_is_given(model, client, new_sandbox, monkeypatch):
    def with_sandbox(sandbox):
        return rules(crew_of(agent(model, "A", crew_tools(sandbox))))

    monkeypatch.setenv("ANTHROPIC_API_KEY", "decoy-model-key")
    for env in ({"OPENAI_API_KEY": "x"}, {"KEY": "decoy-model-key"}):
        assert with_sandbox(new_sandbox(env=env, network={"allow": []})) == ["model-key"]
    plain = new_sandbox(env={"KEY": "other"})
    assert with_sandbox(plain) == with_sandbox(None) == ["open-egress"]
    assert with_sandbox(client.sandboxes.connect(plain.id)) == ["lasting-state", "open-egress"]


def test_only_a_writable_volume_is_lasting_state(model, client, new_sandbox):
    client.volumes.create("guarded")
    for mode, expected in (("ro", []), ("rw", ["lasting-state"])):
        volumes = [{"volume": "guarded", "path": "/data", "mode": mode}]
        with new_sandbox(volumes=volumes, network={"internet": False}) as sbx:
            assert rules(crew_of(agent(model, "A", crew_tools(sbx)))) == expected


def test_memory_is_trusted_only_while_the_crew_cannot_write_outside_text_into_it(model, sbx):
    analyst, gatherer = agent(model, "A", crew_tools(sbx)), agent(model, "B", [read_page])
    crews = crew_of(analyst), crew_of(analyst, gatherer)
    for crew in crews:
        crew.memory = True
    assert [rules(each, trusted_sources=["memory"]) for each in crews] == [[], ["hand-off"]]


@pytest.mark.parametrize(
    ("own", "trusted", "both"),
    [
        (None, ["a.test"], ["@pypi", "a.test"]),
        ([], ["*"], []),
        (["*.a.test"], ["b.a.test", "a.test", "ba.test"], ["b.a.test"]),
        (["a.test:443", "b.test"], ["a.test", "b.test:22"], ["a.test:443", "b.test:22"]),
        (["a.test:80", "2001:db8::1"], ["a.test:443", "2001:db8::2"], []),
    ],
)
def test_hosts_are_narrowed_to_what_both_lists_allow(own, trusted, both):
    assert narrow(own, ["@pypi", "@mine"], Policy(trusted_hosts=trusted)) == both


def test_a_mistaken_policy_is_named():
    with pytest.raises(TypeError, match=r"write \['a.test'\]"):
        Policy(trusted_hosts="a.test")
    with pytest.raises(ValueError, match="knowledge, memory, skills"):
        Policy(trusted_sources=["mcp"])
    with pytest.raises(TypeError, match="Expected a Crew"):
        check("crew.py")
