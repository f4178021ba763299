"""What the scripted model says. It keeps no state: each reply follows from the request alone."""

from scripted_model import Conversation, Reply

SOURCE = "billing/invoice.py"
BUG, REPAIR = "discount_percent // 10\n", "discount_percent // 100\n"
RUN_TESTS = ("sandbox_exec", {"command": "pytest -q", "cwd": "billing", "timeout_seconds": None})


def reply(conversation: Conversation) -> Reply:
    if not conversation.results:
        return [RUN_TESTS]
    if "You are Mechanic" in conversation.prompt:
        return _repair(conversation.results)
    last = conversation.results[-1]
    verdict = "pass" if last.startswith("Exit code: 0") else "do not pass"
    return f"The tests {verdict}: {last.splitlines()[-1]}"


def _repair(results: list[str]) -> Reply:
    last = results[-1]
    if last.startswith("Wrote"):
        return [RUN_TESTS]
    if last.startswith("Exit code: 0"):
        return f"{SOURCE} divided the discount by 10. It now divides by 100."
    if "1 failed" in last and len(results) == 1:
        return [("sandbox_read_file", {"path": SOURCE})]
    if BUG in last:
        return [("sandbox_write_file", {"path": SOURCE, "content": last.replace(BUG, REPAIR)})]
    return f"I could not repair it. The last result was: {last}"
