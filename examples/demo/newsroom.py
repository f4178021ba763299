"""Two sealed agents share a channel and hand work over. A third waits for a person's approval."""

import argparse
import os
import sys
import textwrap
from contextlib import ExitStack

import newsroom_script
from private_server import private_server
from scripted_model import ScriptedModel

from sandpen import Approval, AuthenticationError, Client, Message, SandpenError
from sandpen._text import printable

CHANNEL = "newsroom"
BRIEF = (
    "@researcher Get these (made-up) battery recalls written up. "
    "Voltic scooters: 12,400 units; Amperly power banks: 58,000 units; Lumo torches: 3,150 units."
)
PATIENCE_SECONDS = 120


def say(text: str, indent: int = 0) -> None:
    margin = " " * indent
    for line in printable(text).split("\n"):
        print(textwrap.fill(line, 100, initial_indent=margin, subsequent_indent=margin), flush=True)


def show(messages: list[Message]) -> None:
    for each in messages:
        if each.kind == "handoff":
            say(f"{each.sender} hands work to {each.receiver}:", 2)
        else:
            say(f"{each.sender or 'Sandpen'}:", 2)
        say(each.content, 6)


def show_agents(crew: Client) -> list[str]:
    names = [agent.name for agent in reversed(crew.agents.list())]
    say(f"The agents are: {', '.join(names)}.", 2)
    return names


def declare(crew: Client) -> None:
    crew.agents.create(
        "Writer",
        provider="scripted",
        model="newsroom",
        instructions="Turn notes into a short item, and have its figures checked.",
        tools=["read_file", "write_file", "create_agent"],
    )
    crew.agents.create(
        "Researcher",
        provider="scripted",
        model="newsroom",
        instructions="Pick out the facts, and hand them to the writer.",
        hands_to=["writer"],
    )
    crew.channels.create(CHANNEL, ["researcher", "writer"])


def is_refused(crew: Client, request: Approval) -> bool:
    try:
        crew.approvals.approve(request)
    except AuthenticationError as error:
        say(f"The crew's own key tries to approve it: {error.message}.", 2)
        return True
    return False


def person_approves() -> bool:
    if not sys.stdin.isatty():
        say("There is no terminal to ask on, so the demo plays the approver, and says yes.", 2)
        return True
    try:
        return input("  You hold the approver's key. Approve? [y/N] ").strip().lower() in (
            "y",
            "yes",
        )
    except EOFError:
        print()
        return False


def demonstrate(crew: Client, approver: Client) -> bool:
    say("\n1. A researcher and a writer share a channel, each in a box with no key and no network")
    declare(crew)
    say("You:", 2)
    say(BRIEF, 6)
    talk = crew.channels.ask(CHANNEL, BRIEF, everything=True, timeout_seconds=PATIENCE_SECONDS)
    show(talk)
    pending = approver.approvals.list(state="pending")
    if not pending:
        return False

    request = approver.approvals.get(pending[0])
    change = request.change or {}
    say(
        f"\n2. The request {request.id} is {request.state}, and nothing happens until it is decided"
    )
    say(request.summary, 2)
    say(f"Instructions: {change['agent']['instructions']}\nReason: {change['reason']}", 6)
    if not is_refused(crew, request) or change["agent"]["name"] in show_agents(crew):
        return False
    decide = approver.approvals.approve if person_approves() else approver.approvals.deny
    decision = decide(request)

    say(f"\n3. The approver's key has {decision.state} it, which wakes the writer")
    talk = crew.channels.wait(
        CHANNEL, after=talk[-1].cursor, everything=True, timeout_seconds=PATIENCE_SECONDS
    )
    show(talk)
    exists = change["agent"]["name"] in show_agents(crew)
    last_word = change["agent"]["name"] if decision.approved else "Writer"
    return exists == decision.approved and talk[-1].sender == last_word


def main() -> None:
    argparse.ArgumentParser(prog="./dev demo agents", description=__doc__).parse_args()
    os.environ["no_proxy"] = "127.0.0.1"
    say("The model is a script on this machine's loopback, so no key is needed. The server, the")
    say("agents' boxes, the hand-offs and the approval are real.")
    try:
        with ExitStack() as cleanup:
            model = cleanup.enter_context(ScriptedModel(newsroom_script.reply))
            owner = cleanup.enter_context(private_server(f"[models]\nscripted = {model.url}\n"))
            crew, approver = (
                cleanup.enter_context(Client(owner.url, owner.keys.create(name, role=role).secret))
                for name, role in [("crew", "full"), ("editor", "approver")]
            )
            succeeded = demonstrate(crew, approver)
    except SandpenError as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    if not succeeded:
        sys.exit("\nThe demo failed: see above.")
    say("\nThe demo's server and its boxes are gone. docs/agents.md shows how to declare your own.")


if __name__ == "__main__":
    main()
