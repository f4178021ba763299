"""An analyst turns a CSV file into figures and a chart, and a reviewer recomputes the figures."""

import argparse
import logging
import os
import sys
from contextlib import ExitStack
from pathlib import Path

# CrewAI reads these when it is imported.
os.environ.update(CREWAI_DISABLE_TELEMETRY="true", CREWAI_TRACING_ENABLED="false")
os.environ.update(CREWAI_DISABLE_VERSION_CHECK="true", CREWAI_TESTING="true")
os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"
sys.path.append(str(Path(__file__).parents[1] / "demo"))

import analyst_script
from crewai import LLM, Agent, BaseLLM, Crew, Task
from scripted_model import ScriptedModel

from sandpen import Sandbox, SandpenError
from sandpen._text import printable
from sandpen.crewai import crew_tools, guard

SALES = Path(__file__).parent / "sales.csv"


def ask(agent: Agent, description: str, expected: str) -> str:
    task = Task(description=description, expected_output=expected, agent=agent)
    answer = str(guard(Crew(agents=[agent], tasks=[task])).kickoff())
    print(printable(f"{agent.role}:\n{answer}\n"), flush=True)
    return answer


def analyse(sbx: Sandbox, llm: BaseLLM, folder: Path) -> str:
    analyst = Agent(
        role="Analyst",
        goal="Turn sales data into figures and a chart",
        backstory="You compute every number that you report.",
        tools=crew_tools(sbx, python=True, download_to=folder),
        llm=llm,
    )
    return ask(
        analyst,
        "From sales.csv, work out each region's total revenue, and chart the revenue by month.",
        "A line such as 'East: 1234.50' for each region, then the chart's path",
    )


def review(sbx: Sandbox, llm: BaseLLM, report: str) -> str:
    reviewer = Agent(
        role="Reviewer",
        goal="Tell whether a report's figures are right",
        backstory="You believe only what you have computed yourself.",
        tools=crew_tools(sbx, python=True),
        llm=llm,
    )
    return ask(
        reviewer,
        f"Recompute these revenue totals from sales.csv, without pandas.\n{report}\n",
        "CONFIRMED or WRONG, then why",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", metavar="NAME", help="as CrewAI names it; otherwise a script")
    parser.add_argument("--to", type=Path, default=Path(), help="where outputs/ goes (default: .)")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        if arguments.model:
            llm = LLM(model=arguments.model)
        else:
            print("The model is a script on this machine. For a real one, pass --model NAME.\n")
            model = stack.enter_context(ScriptedModel(analyst_script.reply))
            # CrewAI would warn at every turn that it cannot count this model's tokens.
            logging.disable(logging.WARNING)
            llm = LLM(model="openai/scripted", base_url=model.url, api_key="unused")
        sbx = stack.enter_context(Sandbox.create())
        sbx.files.upload(SALES, "sales.csv")
        report = analyse(sbx, llm, arguments.to)
        # Nothing that the reviewer does can change the analyst's work.
        copy = stack.enter_context(sbx.fork(count=1)[0])
        verdict = review(copy, llm, report)
    if not verdict.startswith("CONFIRMED"):
        sys.exit("The reviewer did not confirm the figures.")
    print(f"The chart is in {arguments.to / 'outputs'}.")


if __name__ == "__main__":
    try:
        main()
    except SandpenError as error:
        sys.exit(f"analyst: {error}")
