"""How long a whole sandbox takes, and one command in a running sandbox."""

import random
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

from .peers import PEERS, Contender
from .server import Server
from .shared import BenchError, Figure, Settings, progress, summarize

COLD_START = "Create, true and stop"
COMMAND = "true in a running sandbox"
# The most that Sandpen's median may be, as a share of runc's.
TARGETS = {COLD_START: 0.75, COMMAND: 0.2}
WARM_UP_ROUNDS = 3

Case = tuple[str, str]
Key = TypeVar("Key")


def interleave(
    cases: Mapping[Key, Callable[[], object]],
    rounds: int,
    warm_up: int = WARM_UP_ROUNDS,
    rest_seconds: float = 0,
) -> dict[Key, list[float]]:
    """Times each case once a round, shuffled, so that drift and leftover work hit all alike."""
    milliseconds: dict[Key, list[float]] = {case: [] for case in cases}
    order = list(cases)
    shuffler = random.Random(0)
    for _ in range(warm_up + rounds):
        shuffler.shuffle(order)
        for case in order:
            start = time.perf_counter()
            cases[case]()
            milliseconds[case].append((time.perf_counter() - start) * 1000)
            time.sleep(rest_seconds)
    return {case: samples[warm_up:] for case, samples in milliseconds.items()}


def _ratio(benchmark: str, figures: list[Figure]) -> Figure:
    medians = {figure.subject: figure.value for figure in figures}
    ours, theirs = medians["Sandpen"], medians["runc"]
    value = ours / theirs if ours and theirs else None
    note = "" if value else "runc did not run"
    return Figure(benchmark, "Sandpen / runc", "x", value, at_most=TARGETS[benchmark], note=note)


def measure(server: Server, settings: Settings) -> list[Figure]:
    progress(f"Timing {settings.rounds} interleaved rounds")
    contenders: dict[str, Contender] = {}
    failures: dict[str, str] = {}
    with ExitStack() as stack:
        sandbox = server.create()
        stack.callback(server.stop, sandbox)
        version = "sandpen " + server.request("GET", "/v1/server")["version"]
        contenders["Sandpen"] = Contender(
            version, server.run_once, partial(server.run_true, sandbox)
        )
        for name, start in PEERS.items():
            try:
                peer = stack.enter_context(start(server.rootfs.resolve()))
                peer.cold_start()
                contenders[name] = peer
            except BenchError as error:
                failures[name] = str(error)

        cases = {(COLD_START, name): each.cold_start for name, each in contenders.items()}
        cases |= {
            (COMMAND, name): each.command for name, each in contenders.items() if each.command
        }
        samples = interleave(cases, settings.rounds)

    figures: list[Figure] = []
    for benchmark in TARGETS:
        group = [
            summarize(benchmark, name, samples[benchmark, name], contender.version)
            for name, contender in contenders.items()
            if (benchmark, name) in samples
        ]
        group += [Figure(benchmark, name, "ms", None, note=why) for name, why in failures.items()]
        figures += [*group, _ratio(benchmark, group)]
    return figures
