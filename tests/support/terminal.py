"""Running `sandpen` as someone at a terminal does."""

import os
import pty
import termios
from contextlib import suppress


def typed(cli, text, *arguments, **options):
    """Standard input is a terminal, on which `text` has been typed."""
    ours, theirs = pty.openpty()
    try:
        os.write(ours, text.encode())
        return cli(*arguments, stdin=theirs, **options)
    finally:
        os.close(ours)
        os.close(theirs)


def screen(cli, columns, *arguments):
    """The rows of a short output on a terminal, which carries a long line on in the next row."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    printed = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        with open(theirs, "wb") as output:
            cli(*arguments, stdout=output, check=True)
        while piece := terminal.read(4096):
            printed += piece
    lines = printed.decode().expandtabs().splitlines()
    return [line[at : at + columns] for line in lines for at in range(0, len(line), columns)]
