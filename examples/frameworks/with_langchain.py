"""A sandbox for an agent of LangChain: pip install langchain langchain-openai"""

import os

from langchain.agents import create_agent

from sandpen import Sandbox
from sandpen.tools import sandbox_tools

with Sandbox.create() as sbx:
    agent = create_agent(f"openai:{os.environ['MODEL_NAME']}", tools=sandbox_tools(sbx))
    state = agent.invoke({"messages": "Write a script that sums 1 to 100, and run it."})
    print(state["messages"][-1].text)
