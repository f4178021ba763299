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
    assert sorted(each["at_most"] for each in figures if each["at_most"]) == [0.2, 0.75, 3]
    for figure in figures:
        assert figure["value"] is not None or (figure["subject"] != "Sandpen" and figure["note"])
