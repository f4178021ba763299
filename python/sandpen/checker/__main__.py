"""What the `sandpen` program runs, as a script, so that the working folder is never searched."""

import os
import sys

if __name__ == "__main__":
    if not __package__:
        sys.path[0] = os.path.dirname(os.path.dirname(sys.path[0]))
    try:
        from sandpen.checker.command import main
    except ImportError as error:
        print(
            f"sandpen: {sys.executable} cannot run the checker: {error}\n"
            "Set SANDPEN_PYTHON to a Python of 3.10 or later that has PyYAML.",
            file=sys.stderr,
        )
        sys.exit(125)
    sys.exit(main())
