"""Running `sandpen` as someone at a terminal does."""

import os
import pty


def typed(cli, text, *arguments, **options):
    """Standard input is a terminal, on which `text` has been typed."""
    ours, theirs = pty.openpty()
    try:
        os.write(ours, text.encode())
        return cli(*arguments, stdin=theirs, **options)
    finally:
        os.close(ours)
        os.close(theirs)
