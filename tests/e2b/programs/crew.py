"""CrewAI's own E2B tools in a real crew. Only the model is scripted."""

from common import native
from crewai import LLM, Agent, Crew, Task
from crewai_tools import E2BExecTool, E2BFileTool, E2BPythonTool
from scripted_model import ScriptedModel

CALLS = [
    ("e2b_sandbox_exec", {"command": "echo $((6 * 7)) $USER"}),
    (
        "e2b_sandbox_files",
        {"action": "write", "path": "/app/note", "content": "kept between calls"},
    ),
    ("e2b_sandbox_files", {"action": "read", "path": "/app/note"}),
    ("e2b_sandbox_python", {"code": "2 ** 20"}),
]


def script(conversation):
    turn = len(conversation.results)
    return [CALLS[turn]] if turn < len(CALLS) else "Done."


def kickoff():
    before = len(list(native.sandboxes.list()))
    files = E2BFileTool(persistent=True)
    with ScriptedModel(script) as model:
        llm = LLM(model="openai/scripted", base_url=model.url, api_key="unused")
        tools = [E2BExecTool(), files, E2BPythonTool()]
        agent = Agent(role="Worker", goal="Work", backstory="None", tools=tools, llm=llm)
        Crew(
            agents=[agent], tasks=[Task(description="Work.", expected_output="Text", agent=agent)]
        ).kickoff()
        command, _, note, cell = results = model.conversations[-1].results
    files.close()
    assert "42 user" in command and "kept between calls" in note and "1048576" in cell, results
    assert len(list(native.sandboxes.list())) == before
