"""A sandbox for an agent of the OpenAI Agents SDK: pip install openai-agents"""

import os

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI

from sandpen import Sandbox
from sandpen.tools import sandbox_tools

with Sandbox.create() as sbx:
    agent = Agent(
        name="Analyst",
        model=OpenAIChatCompletionsModel(os.environ["MODEL_NAME"], AsyncOpenAI()),
        tools=[function_tool(f) for f in sandbox_tools(sbx)],
    )
    print(Runner.run_sync(agent, "Write a script that sums 1 to 100, and run it.").final_output)
