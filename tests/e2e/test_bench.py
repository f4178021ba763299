"""The benchmarks run and report. Their figures are not judged here."""

import json
import os

from support.programs import run_python
from support.server import IMAGES, REPOSITORY


def test_every_benchmark_gives_a_figure_or_a_reason(programs, client):
    client.images.build("minimal")
    options = ["--programs", programs, "--images", IMAGES, "--image", "minimal", "--json"]
    options += ["--rounds", 2, "--sandboxes", 2]
    finished = run_python("-m", "bench", *options, env=os.environ, cwd=REPOSITORY)
    assert finished.returncode == 0, finished.stderr
    figures = json.loads(finished.stdout)["figures"]
    assert sorted(each["at_most"] for each in figures if each["at_most"]) == [
        0.15,
        0.2,
        0.75,
        1,
        1,
        *[1.25] * 2,
        *[1.5] * 3,
        2,
        3,
        60,
    ]
    assert all(each["value"] or each["note"] for each in figures)
    timed = [each for each in figures if (each["subject"], each["unit"]) == ("Sandpen", "ms")]
    assert [0 < each["p10"] <= each["value"] <= each["p90"] for each in timed] == [True] * 8
