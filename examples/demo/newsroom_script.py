"""What the scripted model says for the sealed agents. Each reply follows from the request alone."""

import re

from scripted_model import Conversation, Reply

RECALL = re.compile(r"(\w[\w ]*): ([\d,]+) units")
CHECKER = {
    "name": "Fact Checker",
    "identity": "A sceptical sub-editor",
    "instructions": "Add up the figures of each draft again, and say whether its total is right.",
    "tools": ["read_file", "write_file"],
    "reason": "I should not be the one to check my own figures.",
}


def reply(conversation: Conversation) -> Reply:
    messages = conversation.request["messages"]
    start = max(at for at, each in enumerate(messages) if each["role"] == "user")
    heard = messages[start]["content"]
    results = [each["content"] for each in messages[start:] if each["role"] == "tool"]
    system = conversation.said("system")[0]
    if system.startswith("Your name is Researcher"):
        return _research(heard, results)
    if system.startswith("Your name is Writer"):
        return _write(heard, results)
    return _check(heard)


def _units(text: str) -> dict[str, int]:
    return {name: int(units.replace(",", "")) for name, units in RECALL.findall(text)}


def _research(heard: str, results: list[str]) -> Reply:
    recalls = sorted(_units(heard).items(), key=lambda recall: -recall[1])
    if results:
        return f"I found {len(recalls)} recalls, and sorted them by size. {results[-1]}"
    notes = "; ".join(f"{name}: {units:,} units" for name, units in recalls)
    return [("hand_off", {"to": "writer", "text": notes})]


def _write(heard: str, results: list[str]) -> Reply:
    if "@researcher handed you" in heard:
        if results:
            return "My draft is saved. I have asked for a fact checker, and will wait."
        notes = heard.rpartition("> ")[2]
        draft = f"{sum(_units(notes).values()):,} batteries were recalled. {notes}."
        return [("write_file", {"path": "draft.txt", "content": draft}), ("create_agent", CHECKER)]
    if not results:
        return [("read_file", {"path": "draft.txt"})]
    if "was approved" not in heard:
        return f"I got no fact checker, so this is unchecked: {results[0]}"
    if len(results) == 1:
        return [("hand_off", {"to": CHECKER["name"], "text": results[0]})]
    return results[-1]


def _check(heard: str) -> str:
    figures = _units(heard).values()
    verdict = "right" if f"> {sum(figures):,} batteries" in heard else "wrong"
    total = " + ".join(f"{each:,}" for each in figures)
    return f"{total} = {sum(figures):,}. The draft's total is {verdict}."
