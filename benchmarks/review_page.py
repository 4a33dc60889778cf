"""The review page's answers to one reviewer, who reads some of the drawn charts."""

import csv
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import httpx

import cohortml
from benchmarks.harness import Timing
from cohortml.review.chart_files import ChartFiles
from tests.commands import BIN

READINGS = 20


def time_review_page(folder: Path, truth: Path) -> Iterator[tuple[str, Timing]]:
    """How long the server takes to start, and its median for each kind of request."""
    serve, started = [BIN / "cohortml", "-C", folder, "review", "serve"], time.perf_counter()
    with subprocess.Popen([*serve, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            origin = server.stdout.readline().split()[-1]
            yield "`review serve`, until it listens", Timing(time.perf_counter() - started)
            with httpx.Client(base_url=origin, trust_env=False, timeout=60) as client:
                client.get(cohortml.open_project(folder).invite_reviewer("Ana", "coordinator"))
                for feature, seconds in _read_charts(client, folder, truth).items():
                    yield feature, Timing(median(seconds))
        finally:
            server.terminate()


def _read_charts(client: httpx.Client, folder: Path, truth: Path) -> dict[str, list[float]]:
    with truth.open() as file:
        labels = {row["patient_id"]: row["label"] for row in csv.DictReader(file)}
    seconds = defaultdict(list)

    def ask(feature: str, path: str, form: dict[str, str] | None = None) -> str:
        response = client.request("POST" if form else "GET", path, data=form).raise_for_status()
        seconds[feature].append(response.elapsed.total_seconds())
        return response.text

    for _ in range(READINGS):
        page = ask("Opening the next chart", "/")
        [chart] = re.findall(r'action="/charts/([^/]+)/answer"', page)
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))
        label = labels[ChartFiles(folder / "state").read(chart)["patient_id"]]
        ask("Searching a chart", f"/charts/{chart}/search", form | {"query": "septal"})
        ask("Saving an answer", f"/charts/{chart}/answer", form | {"label": label})
        ask("The coordinator's progress", "/progress")
    return seconds
