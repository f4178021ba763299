"""A sandbox for an agent of Pydantic AI: pip install 'pydantic-ai-slim[openai]'"""

import os

from pydantic_ai import Agent

from sandpen import Sandbox
from sandpen.tools import sandbox_tools

with Sandbox.create() as sbx:
    agent = Agent(f"openai-chat:{os.environ['MODEL_NAME']}", tools=sandbox_tools(sbx))
    print(agent.run_sync("Write a script that sums 1 to 100, and run it.").output)
