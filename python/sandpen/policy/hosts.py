"""What a guarded sandbox may reach."""

from __future__ import annotations

from collections.abc import Sequence

from sandpen.policy.policy import Policy

REGISTRIES = ("@apt", "@go", "@npm", "@pypi")


def narrow(allow: Sequence[str] | None, lists: Sequence[str], policy: Policy) -> list[str]:
    """What is both in a sandbox's own list and trusted. Where that is unclear, it is left out.

    `lists` are those that the server has.
    """
    registries = [each for each in REGISTRIES if policy.registries and each in lists]
    trusted = [*registries, *policy.trusted_hosts]
    own = ["*"] if allow is None else allow
    kept = [each for each in own if any(_covers(other, each) for other in trusted)]
    kept += [each for each in trusted if any(_covers(other, each) for other in own)]
    return list(dict.fromkeys(kept))


def _covers(wide: str, pattern: str) -> bool:
    wide, pattern = wide.lower(), pattern.lower()
    if wide in ("*", pattern):
        return True
    host, _, port = pattern.partition(":")
    wide_host, _, wide_port = wide.partition(":")
    if ":" in port or ":" in wide_port or wide_port not in ("", port):
        return False
    return wide_host in ("*", host) or (wide_host.startswith("*.") and host.endswith(wide_host[1:]))
