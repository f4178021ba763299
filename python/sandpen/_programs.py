"""Finds the C programs, and is the entry point of the `sandpen` command."""

import os
import signal
import sys

MISSING_HINT = "Install Sandpen with `pip install .`, or set SANDPEN_PROGRAMS to its build folder."


def path() -> str:
    """Where the `sandpen` binary should be; the other programs are beside it."""
    bundled = os.path.join(os.path.dirname(__file__), "_bin")
    return os.path.abspath(os.path.join(os.environ.get("SANDPEN_PROGRAMS") or bundled, "sandpen"))


def main() -> None:
    """Replaces this process with the binary."""
    # Python ignores these two, and an ignored signal stays ignored across exec.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if sys.argv[1:2] == ["check"] and not os.environ.get("SANDPEN_PYTHON"):
        os.environ["SANDPEN_PYTHON"] = sys.executable
    try:
        os.execv(path(), ["sandpen", *sys.argv[1:]])
    except OSError as error:
        print(f"sandpen: cannot run {path()}: {error.strerror}\n{MISSING_HINT}", file=sys.stderr)
        sys.exit(125)
