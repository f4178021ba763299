"""How long marking a sandbox as untrusted takes, beside the command that it comes before."""

import time

from .server import Server
from .shared import Figure, Settings, progress, summarize

STEPS = {
    "marking": ("distrust", {"reason": "A benchmark"}),
    "a command": ("exec", {"command": ["true"]}),
    "lifting": ("trust", {"note": "A benchmark"}),
}


def measure(server: Server, settings: Settings) -> list[Figure]:
    progress(f"Timing {settings.rounds} rounds of the untrusted mark")
    times: dict[str, list[float]] = {name: [] for name in STEPS}
    sandbox = server.create()
    try:
        for _ in range(settings.rounds):
            for name, (action, body) in STEPS.items():
                start = time.perf_counter()
                server.request("POST", f"/v1/sandboxes/{sandbox}/{action}", body)
                times[name].append(1000 * (time.perf_counter() - start))
    finally:
        server.stop(sandbox)
    return [summarize("The untrusted mark", name, each, "") for name, each in times.items()]
