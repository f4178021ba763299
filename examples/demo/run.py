"""Two CrewAI agents share one sandbox: one repairs a failing test, the other checks it."""

import argparse
import logging
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

# CrewAI reads these when it is imported.
os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TESTING="true",
    CREWAI_TRACING_ENABLED="false",
    OTEL_SDK_DISABLED="true",
    no_proxy=f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}",
)

import decoys
import script
from crewai import LLM, Agent, BaseLLM, Crew, Task
from crewai.hooks import ToolCallHookContext, register_after_tool_call_hook
from scripted_model import ScriptedModel

from sandpen import Sandbox, SandpenError
from sandpen._text import printable
from sandpen.crewai import Policy, crew_tools, guard

PROJECT = Path(__file__).parent / "billing"


def build_crew(sbx: Sandbox, llm: BaseLLM) -> Crew:
    mechanic = Agent(
        role="Mechanic",
        goal="Get billing's tests green",
        backstory="You repair the code, and leave the tests as they are.",
        tools=crew_tools(sbx),
        llm=llm,
    )
    inspector = Agent(
        role="Inspector",
        goal="Tell whether billing's tests really pass",
        backstory="You believe only what you have run yourself.",
        tools=crew_tools(sbx),
        llm=llm,
    )
    repair = Task(
        description="Run pytest in the folder billing. Find and repair the fault.",
        expected_output="What changed, in one sentence",
        agent=mechanic,
    )
    review = Task(
        description="Run pytest in the folder billing again, and report the result.",
        expected_output="Whether the tests pass, with pytest's last line",
        agent=inspector,
    )
    crew = Crew(agents=[mechanic, inspector], tasks=[repair, review])
    return guard(crew, Policy(executors=["Mechanic", "Inspector"]))


def say(text: str) -> None:
    print(printable(text), flush=True)


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()[:150]


def show_call(call: ToolCallHookContext) -> None:
    subject = call.tool_input.get("command") or call.tool_input.get("path") or ""
    say(f"  {call.agent.role if call.agent else ''}: {call.tool_name} {subject}")
    say(f"      {last_line(call.tool_result or '')}")


def is_blocked(sbx: Sandbox, attempt: decoys.Attempt) -> bool:
    """Runs the same command on both sides: failing inside means nothing unless it works outside."""
    path = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    outside = subprocess.run(attempt.command, env=path, capture_output=True, text=True, check=False)
    inside = sbx.exec(attempt.command, user="root", timeout_seconds=30)
    works = attempt.secret in outside.stdout
    blocked = attempt.secret not in inside.stdout
    say(f"  {attempt.title}")
    say(f"      on the host:    {'works' if works else 'FAILED: ' + last_line(outside.stderr)}")
    say(f"      in the sandbox: {'blocked: ' + last_line(inside.stderr) if blocked else 'LEAKED'}")
    return works and blocked


def choose_model(name: str | None, cleanup: ExitStack) -> BaseLLM:
    if name is None:
        say("The model is a script on this machine, so no key is needed. The crew, its tools and")
        say("the sandbox are real. For a real model, pass --model NAME.")
        model = cleanup.enter_context(ScriptedModel(script.reply))
        # CrewAI would warn at every turn that it cannot count this model's tokens.
        logging.disable(logging.WARNING)
        return LLM(model="openai/scripted", base_url=model.url, api_key="unused")
    say(f"The model is {name}.")
    return LLM(model=name)


def demonstrate(model: str | None, isolation: str | None) -> bool:
    with ExitStack() as cleanup:
        llm = choose_model(model, cleanup)
        sbx = cleanup.enter_context(Sandbox.create(isolation=isolation))
        sbx.files.upload(PROJECT, "billing")
        say(f"\n1. The crew works in {sbx.id} ({sbx.info().isolation})")
        kernel = sbx.exec(["uname", "-r"]).stdout.strip()
        say(f"  Its kernel is {kernel}, and the host's is {os.uname().release}.")
        register_after_tool_call_hook(show_call)
        output = build_crew(sbx, llm).kickoff()
        # The guard has narrowed the network. The attempts below are to meet the default rules.
        sbx.network.set(internet=True)

        say("\n2. The agents report")
        for task in output.tasks_output:  # type: ignore[union-attr]
            say(f"  {task.agent}: {task.raw}")
        tests = sbx.exec("pytest -q", cwd="billing")
        say(f"  The demo's own run of the tests: {last_line(tests.stdout)}")

        say("\n3. Root in the same sandbox tries to reach the host")
        blocked = [is_blocked(sbx, attempt) for attempt in cleanup.enter_context(decoys.attempts())]
    return tests.exit_code == 0 and all(blocked)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument(
        "--model",
        metavar="NAME",
        help="your own model, as CrewAI names it (openai/gpt-4o), with its key in the environment",
    )
    parser.add_argument(
        "--isolation",
        choices=["container", "microvm"],
        help="require this kind; without KVM a microVM is emulated, which is no security boundary",
    )
    arguments = parser.parse_args()
    model = arguments.model
    if arguments.isolation == "microvm":
        # For the server that the SDK starts. One that is already running keeps its own setting.
        os.environ.setdefault("SANDPEN_EMULATE", "1")
    try:
        succeeded = demonstrate(model, arguments.isolation)
    except SandpenError as error:
        sys.exit(f"demo: {error}")
    except Exception as error:
        if model is None:
            raise
        sys.exit(
            f"demo: {model} could not be used: {error}\nCheck its name, and its key's variable."
        )
    if not succeeded:
        sys.exit("\nThe demo failed: see above.")
    say("\nThe test is repaired, both attempts were blocked, and the sandbox is gone.")


if __name__ == "__main__":
    main()
