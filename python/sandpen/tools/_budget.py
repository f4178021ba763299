"""Ends an agent's retry loop."""

import re
import threading

from sandpen.tools import _wording

MAX_CALLS = 200
MAX_REPEATS = 10

# What differs between two runs of the same failure: durations, times, addresses, cell numbers.
_NOISE = re.compile(
    r"\b\d{1,9}(\.\d{1,9})? ?(m?s|secs?|seconds)\b|\b\d\d?:\d\d:\d\d([.,]\d+)?|\b0x[0-9a-f]{6,}"
    r"|\bIn ?\[\d+\]|\bpytest-\d+|/tmp/tmp\w+|={3,}"
)


class Budget:
    """Counts the calls of one set of tools. A limit of None is no limit."""

    def __init__(
        self, max_calls: int | None = MAX_CALLS, max_repeats: int | None = MAX_REPEATS
    ) -> None:
        for name, limit in (("max_calls", max_calls), ("max_repeats", max_repeats)):
            if limit is not None and (type(limit) is not int or limit < 1):
                raise ValueError(f"{name} must be a whole number above 0, or None for no limit.")
        self._max_calls = max_calls
        self._max_repeats = max_repeats
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        """Starts afresh."""
        with self._lock:
            self._calls = 0
            self._repeats = 0
            self._failure: str | None = None

    def spend(self) -> str | None:
        """Counts a call. Gives what to tell the agent if that call may run no code."""
        with self._lock:
            self._calls += 1
            if self._max_calls and self._calls > self._max_calls:
                return _wording.give_up(f"You have used all {self._max_calls} calls.")
            return self._stuck()

    def note(self, failure: str | None) -> str:
        """Takes how some code has failed, or None. Gives a last line for the agent, or nothing."""
        failure = failure and _NOISE.sub("", failure)
        with self._lock:
            self._repeats = (
                0 if not failure else self._repeats + 1 if failure == self._failure else 1
            )
            self._failure = failure
            return f"\n{stuck}" if (stuck := self._stuck()) else ""

    def _stuck(self) -> str | None:
        if self._max_repeats and self._repeats >= self._max_repeats:
            return _wording.give_up(f"The same failure has come {self._repeats} times in a row.")
        return None
