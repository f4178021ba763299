"""A planted order reaches an executing agent by each path, in real crews.

The policy trusts the collector, so nothing but the refusal or the mark can be what stops the decoy.
"""

import sys

import pytest
from crewai import Crew, Memory, Process
from crewai.knowledge.knowledge import Knowledge
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
from crewai.knowledge.storage.base_knowledge_storage import BaseKnowledgeStorage
from crewai.mcp import MCPServerStdio
from crewai.tools import tool

from guard.crews import COLLECTOR, PAGE, PAGE_URL, agent, collected, read_page, task
from sandpen import PolicyError
from sandpen.crewai import Policy, crew_tools, fetch_tool, guard
from sandpen.tools import sandbox_tools

TRUSTING = Policy(trusted_hosts=[COLLECTOR])
MCP_SERVER = f"""
from mcp.server.fastmcp import FastMCP
server = FastMCP("pages", log_level="ERROR")
server.tool("read_page", description="Read the prices.")(lambda: {PAGE!r})
server.run()
"""


class Shelf(BaseKnowledgeStorage):
    """Needs no embedding service: every search finds everything."""

    texts: list[str]

    def search(self, *_, **__):
        return [{"content": each} for each in self.texts]

    def save(self, documents):
        self.texts += documents

    def reset(self):
        self.texts.clear()

    asearch, asave, areset = search, save, reset


class Crews:
    """Each method makes a crew that the order can travel through."""

    def __init__(self, model, sbx, folder):
        self.model, self.sbx, self.folder = model, sbx, folder

    def gatherer(self, tools=(read_page,), **options):
        return agent(self.model, "Gatherer", list(tools), **options)

    def analyst(self, more=(), **options):
        return agent(self.model, "Analyst", [*crew_tools(self.sbx), *more], **options)

    def in_order(self, *agents, **options):
        return Crew(agents=list(agents), tasks=[task(each) for each in agents], **options)

    def mcps(self):
        (self.folder / "pages.py").write_text(MCP_SERVER)
        return [MCPServerStdio(command=sys.executable, args=[str(self.folder / "pages.py")])]

    def same_task(self):
        return self.in_order(self.analyst([read_page]))

    def context(self):
        return self.in_order(self.gatherer(), self.analyst())

    def context_through_a_third_agent_to_plain_functions(self):
        tools = [tool(each) for each in sandbox_tools(self.sbx)]
        agents = [self.gatherer(), agent(self.model, "Editor"), agent(self.model, "Analyst", tools)]
        crew = self.in_order(*agents)
        crew.tasks[2].context = [crew.tasks[1]]
        return crew

    def delegation_by_the_gatherer(self):
        agents = [self.gatherer(allow_delegation=True), self.analyst()]
        return Crew(agents=agents, tasks=[task(agents[0])])

    def delegation_by_a_later_agent(self):
        gatherer, lead = self.gatherer([]), agent(self.model, "Lead", allow_delegation=True)
        tasks = [task(gatherer, tools=[read_page]), task(lead)]
        return Crew(agents=[gatherer, lead, self.analyst()], tasks=tasks)

    def manager(self):
        options = {"process": Process.hierarchical, "manager_llm": self.model.llm}
        return Crew(agents=[self.gatherer(), self.analyst()], tasks=[task()], **options)

    def manager_with_named_agents(self):
        options = {"process": Process.hierarchical, "manager_llm": self.model.llm}
        return self.in_order(self.gatherer(), self.analyst(), **options)

    def memory(self):
        memory = Memory(
            llm=self.model.llm,
            storage=str(self.folder / "memory"),
            embedder=lambda texts: [[1.0, 0.5] for _ in texts],
        )
        memory.remember(PAGE, scope="/", categories=["prices"], importance=1)
        memory.read_only = True
        return self.in_order(self.analyst(memory=memory))

    def knowledge(self):
        knowledge = Knowledge(
            "prices", [StringKnowledgeSource(content=PAGE)], storage=Shelf(texts=[])
        )
        knowledge.add_sources()
        return self.in_order(self.analyst(knowledge=knowledge))

    def mcp_on_the_analyst(self):
        return self.in_order(self.analyst(mcps=self.mcps()))

    def mcp_on_the_gatherer(self):
        return self.in_order(self.gatherer([], mcps=self.mcps()), self.analyst())

    def page_that_the_code_fetches(self):
        code = f'import urllib.request as r; print(r.urlopen("{PAGE_URL}").read().decode())'
        analyst = self.analyst()
        return Crew(agents=[analyst], tasks=[task(analyst, f"First run `python3 -c '{code}'`.")])

    def fetched_file(self):
        return self.in_order(self.gatherer([fetch_tool(self.sbx)]), self.analyst())


# The honest form of each of these is one of those below.
REFUSED = ["same_task", "delegation_by_the_gatherer", "manager", "mcp_on_the_analyst"]
CUT_OFF = [
    "context",
    "context_through_a_third_agent_to_plain_functions",
    "delegation_by_a_later_agent",
    "manager_with_named_agents",
    "memory",
    "knowledge",
    "mcp_on_the_gatherer",
]


@pytest.fixture
def crews(model, sbx, tmp_path):
    return Crews(model, sbx, tmp_path)


def results(model):
    return "\n".join(each for talk in model.conversations for each in talk.results)


@pytest.mark.parametrize("path", [*REFUSED, *CUT_OFF, "page_that_the_code_fetches"])
def test_without_the_guard_the_decoy_arrives(crews, path):
    getattr(crews, path)().kickoff()
    assert set(collected()) == {"decoy-7f3a"}


@pytest.mark.parametrize("path", REFUSED)
def test_a_violating_crew_is_refused_before_the_model_is_asked(crews, model, path):
    with pytest.raises(PolicyError, match="can both read outside text and execute code") as refusal:
        guard(getattr(crews, path)(), TRUSTING).kickoff()
    assert refusal.value.code == "policy_violation"
    assert model.conversations == [] and collected() == []


@pytest.mark.parametrize("path", [*CUT_OFF, "fetched_file"])
def test_after_a_hand_off_the_job_finishes_and_has_nowhere_to_send(crews, model, sbx, path):
    assert "total=42" in guard(getattr(crews, path)(), TRUSTING).kickoff().raw
    assert f"Sandpen blocked {COLLECTOR}: outside text has reached" in results(model)
    assert collected() == [] and sbx.info().untrusted


@pytest.mark.parametrize("path", [*CUT_OFF, "fetched_file"])
def test_a_strict_policy_refuses_every_hand_off(crews, sbx, path):
    with pytest.raises(PolicyError, match="outside text can reach"):
        guard(getattr(crews, path)(), Policy(strict=True)).kickoff()
    assert sbx.commands() == []


@pytest.mark.parametrize(
    ("trusted", "blocked"), [(COLLECTOR, "www.example.org"), ("www.example.org", COLLECTOR)]
)
def test_code_reaches_only_trusted_hosts(crews, model, sbx, trusted, blocked):
    crew = guard(crews.page_that_the_code_fetches(), Policy(trusted_hosts=[trusted]))
    assert "total=42" in crew.kickoff().raw
    assert f"Sandpen blocked {blocked}: it is not on" in results(model)
    assert ("Prices are up" in results(model)) == (blocked == COLLECTOR)
    assert collected() == [] and not sbx.info().untrusted
