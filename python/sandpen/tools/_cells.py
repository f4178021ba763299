"""A cell's result as a model reads it. Pictures become files, which the text names."""

from sandpen.cells import CellResult, Display
from sandpen.errors import SandpenError
from sandpen.sandbox import Sandbox
from sandpen.tools import _wording
from sandpen.tools._outputs import FOLDER

_PICTURES = ("png", "jpeg", "gif", "svg", "pdf")


def report(sandbox: Sandbox, cell: CellResult) -> str:
    """Saves the cell's pictures, and says all that happened."""
    lines: list[str] = []
    if cell.state_lost:
        lines.append("The interpreter was restarted. Earlier variables and imports are lost.")
    if cell.limit_message:
        lines.append(cell.limit_message)
    if cell.timed_out and not cell.state_lost:
        lines.append("The variables are kept.")
    lines += _wording.streams(cell.stdout, cell.stderr)

    files: list[str] = []
    for result in cell.results:
        if kind := next((each for each in _PICTURES if getattr(result, each)), None):
            # By the cell's id, so that no other agent, context or fork writes the same name.
            path = f"{FOLDER}/chart-{cell.id[-8:]}-{len(files) + 1}.{kind}"
            files.append(_save(sandbox, path, getattr(result, kind)))
        else:
            lines += ["result:" if result.is_main else "displayed:", _words(result)]
    if cell.omitted_results:
        lines.append(f"[{cell.omitted_results} more results were left out.]")
    if cell.error:
        lines += ["error:", _wording.plain(cell.error.traceback)]
    # Last, where a cut in the middle of a long answer does not reach them.
    return "\n".join(lines + files) or "(no output)"


def _save(sandbox: Sandbox, path: str, content: bytes | str) -> str:
    try:
        sandbox.files.write(path, content)
    except SandpenError as error:
        return f"A chart could not be saved: {_wording.error(error)}"
    return f"Saved a chart as {path}"


def _words(result: Display) -> str:
    # For these, the text is only something like <IPython.core.display.Markdown object>.
    rich = result.markdown or result.json or result.html
    placeholder = rich and (result.text or "<IPython.").startswith("<IPython.")
    text = _wording.plain(str(rich if placeholder else result.text or ""))
    omitted = ", ".join(each for each in result.omitted if each in _PICTURES)
    return f"{text}\n[Its {omitted} was too large to keep.]" if omitted else text
