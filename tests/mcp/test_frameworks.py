"""examples/frameworks, each with its real framework and a scripted model."""

import subprocess

import pytest
from scripted_model import ScriptedModel

from support.server import REPOSITORY

STEPS = [
    ("sandbox_write_file", {"path": "sum.py", "content": "print(sum(range(101)))"}),
    ("sandbox_exec", {"command": "python3 sum.py", "cwd": None, "timeout_seconds": None}),
]
QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}


def script(conversation):
    done = len(conversation.results)
    return [STEPS[done]] if done < len(STEPS) else f"It printed: {conversation.results[-1]}"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openai_agents", "pydantic_ai", "langchain"])
def test_the_example_writes_and_runs_a_script(frameworks_python, server, client, name):
    with ScriptedModel(script) as model:
        env = {k: v for k, v in server.env.items() if not k.lower().endswith("_proxy")}
        env |= model.environment | QUIET
        env |= {"MODEL_NAME": "scripted", "PYTHONPATH": str(REPOSITORY / "python")}
        command = [frameworks_python, "-B", REPOSITORY / f"examples/frameworks/with_{name}.py"]
        ran = subprocess.run(command, env=env, capture_output=True, text=True, timeout=400)
    assert ran.returncode == 0 and "5050" in ran.stdout, ran.stdout + ran.stderr
    offered = [each["function"] for each in model.conversations[0].request["tools"]]
    assert len(offered) == 4 and all(each["description"] for each in offered)
    assert not list(client.sandboxes.list())
