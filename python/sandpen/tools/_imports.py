"""What to tell an agent whose import has failed, so that it does not guess."""

from sandpen.errors import SandpenError
from sandpen.sandbox import Sandbox

_LISTING_BYTES = 3000
_LIST_PYTHON = (
    "from importlib.metadata import distributions as found\n"
    "print(*sorted({str(each.metadata['Name']).lower() for each in found()}))"
)
_LIST_NODE = 'ls node_modules "$(npm root --global)" 2>/dev/null | grep -v : | xargs'


def advice(sandbox: Sandbox, output: str) -> str:
    """The packages that are there, and whether more can be installed."""
    node = "MODULE_NOT_FOUND" in output
    language, registry, install = (
        ("Node", "@npm", "npm install NAME") if node else ("Python", "@pypi", "pip install NAME")
    )
    try:
        listing = sandbox.exec(
            _LIST_NODE if node else ["python3", "-c", _LIST_PYTHON],
            timeout_seconds=30,
            max_output_bytes=_LISTING_BYTES,
        )
        info, rules = sandbox.info(), sandbox.network.get()
    except SandpenError:
        return ""
    names = ", ".join(listing.stdout.split()) or "none beyond the standard library"
    if info.untrusted:
        verdict = (
            "Nothing can be installed: outside text has reached this sandbox, so it is offline."
        )
    elif not rules.internet or registry in rules.deny:
        verdict = "Nothing can be installed: this sandbox cannot reach the registry."
    elif rules.allow is None or {"*", registry} & set(rules.allow):
        verdict = f"You can install more with: {install}"
    else:
        verdict = (
            f"Installing works only from these hosts: {', '.join(rules.allow[:20]) or 'none'}."
        )
    return f"\n[The image {info.image} has these {language} packages: {names}. {verdict}]"
