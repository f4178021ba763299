"""Makes a sandbox's text safe to show."""

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out the characters that a terminal would act on; keeps tabs and newlines."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], text)
