"""Results as a model reads them: short, bounded, and safe for the terminal that logs them."""

import codecs
import re

from sandpen._text import printable
from sandpen.errors import SandpenError
from sandpen.results import Entry, ExecResult

MAX_CHARACTERS = 20_000
STREAM_BYTES = 8_000
FILE_BYTES = 18_000
ENTRIES = 200

_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_STOP_REASONS = {
    "requested": "it was stopped",
    "lease_ended": "its time ran out",
    "out_of_memory": "it ran out of memory",
}


def bounded(text: str) -> str:
    """The last step of every answer."""
    text = printable(text)
    if len(text) <= MAX_CHARACTERS:
        return text
    half = MAX_CHARACTERS // 2 - 50
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters omitted ...]\n{text[-half:]}"


def command(result: ExecResult, timeout_seconds: int) -> str:
    """How a command ended, then what it printed."""
    lines = [f"Exit code: {result.exit_code}"]
    if result.timed_out:
        lines.append(
            f"The command was killed after {timeout_seconds} seconds. "
            "Raise timeout_seconds, or run it in the background."
        )
    elif result.limit_message:
        lines.append(result.limit_message)
    if result.blocked_message:
        lines.append(result.blocked_message)
    return "\n".join(lines + (streams(result.stdout, result.stderr) or ["(no output)"]))


def streams(stdout: str, stderr: str) -> list[str]:
    """Each stream that is not empty, under its name."""
    named = (("stdout", stdout), ("stderr", stderr))
    return [f"{name}:\n{plain(output)}" for name, output in named if output]


def plain(output: str) -> str:
    """Without colours, redrawn lines or a last line end."""
    return re.sub(r"\r+\n?", "\n", _TERMINAL_CODE.sub("", output)).removesuffix("\n")


def file(start: bytes) -> str:
    """A file's text, given more than FILE_BYTES of it if it goes on."""
    if not start:
        return "(empty file)"
    whole = len(start) <= FILE_BYTES
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    decoder = codecs.getincrementaldecoder("utf-16" if wide else "utf-8-sig")("replace")
    text = decoder.decode(start[:FILE_BYTES], whole)
    if "\0" in text:
        return "This is a binary file. Look at it with a command."
    notes = []
    if wide:
        notes.append("The file is in UTF-16.")
    if "\r\n" in text:
        notes.append("The file has CRLF line ends.")
    if not whole:
        line = text.count("\n") + 1
        notes.append(
            f"Cut after {FILE_BYTES} bytes, in line {line}. "
            f"Read on with a command such as: sed -n '{line},+200p' FILE"
        )
    return text.replace("\r\n", "\n") + "".join(f"\n[{note}]" for note in notes)


def listing(entries: list[Entry]) -> str:
    """A line for each entry, given more than ENTRIES of them if there are more."""
    lines = [_entry(entry).replace("\n", r"\n") for entry in entries[:ENTRIES]]
    if len(entries) > ENTRIES:
        lines.append(f"[Cut after {ENTRIES} entries. List a smaller folder, or fewer levels.]")
    return "\n".join(lines) or "(empty folder)"


def _entry(entry: Entry) -> str:
    if entry.type == "directory":
        return f"{entry.path}/"
    if entry.type == "symlink":
        return f"{entry.path} -> {entry.target}"
    return f"{entry.path} ({entry.size} bytes)"


def error(cause: SandpenError) -> str:
    """The cause and the fix."""
    return f"{cause.message.rstrip('.')}. {cause.hint or ''}".rstrip()


def gone(stop_reason: str | None) -> str:
    """For a sandbox that has stopped."""
    reason = _STOP_REASONS.get(stop_reason or "")
    return give_up(f"The sandbox is gone, with its files{f': {reason}' if reason else ''}.")


def give_up(why: str) -> str:
    """Keeps an agent from spending its remaining rounds on calls that cannot work."""
    return (
        f"STOP. {why} Do not call the sandbox tools again. "
        "Give your final answer now, and say what is left undone."
    )
