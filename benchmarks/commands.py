"""Every feature, through each interface that offers it, on a small hospital and a large one.

A command's time includes its start-up. Python's is that of a session which has loaded the
libraries. Each time is also written to standard error as it is taken, with its CPU seconds.
To keep the whole to ten minutes, some of the long jobs are repeated on the small hospital alone.
"""

import json
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from functools import partial
from io import StringIO
from pathlib import Path

import cohortml
from benchmarks.extracts import enlarge
from benchmarks.harness import Timing, timed, timed_command
from benchmarks.review_page import time_review_page
from cohortml.simulation.hospital import simulate
from tests.commands import run_deployment, serving
from tests.extracts import fill_in, make_project

# Patients, and a seed that no test or study uses.
SIZES = {"small": (1_000, 7411), "large": (10_000, 7412)}
PADDING, CHARTS, COMPARED = 64, 200, ("default", "svm-svm")
COMMAND, PYTHON, DEPLOYMENT, PAGE = INTERFACES = "Command", "Python", "Deployment", "Review page"
LISTED = "phenotypes = ['chd-asd', 'epilepsy']"


@dataclass
class Hospital:
    folder: Path
    size: str
    # By feature and interface. None for one that failed.
    seconds: dict[tuple[str, str], float | None] = field(default_factory=dict)

    @property
    def is_small(self) -> bool:
        return self.size == "small"

    def record(self, feature: str, interface: str, timing: Timing) -> None:
        self.seconds[feature, interface] = timing.seconds
        cpu = f", CPU {timing.cpu_seconds:.1f} s" if timing.cpu_seconds else ""
        print(f"{self.size}, {interface}, {feature}: {timing.seconds:.2f} s{cpu}", file=sys.stderr)

    @contextmanager
    def trying(self, feature: str, interface: str) -> Iterator[None]:
        """One failure should not cost the rest of the table."""
        try:
            yield
        except (Exception, SystemExit):
            traceback.print_exc()
            self.seconds[feature, interface] = None

    def command(self, line: str, *more: object, feature: str = "") -> None:
        with self.trying(feature := feature or f"`{line}`", COMMAND):
            timing = timed_command("cohortml", "-C", self.folder, *line.split(), *more)
            self.record(feature, COMMAND, timing)

    def python(self, feature: str, call: Callable[[cohortml.Project], object]) -> None:
        with self.trying(feature, PYTHON):
            with redirect_stderr(StringIO()):
                timing = timed(lambda: call(cohortml.open_project(self.folder)))
            self.record(feature, PYTHON, timing)

    def deployment(self, feature: str, name: str, env: dict[str, str], *values: str) -> None:
        options = [word for value in values for word in ("--param", value)]
        with self.trying(feature, DEPLOYMENT):
            timing = timed(partial(run_deployment, name, env, *options), elsewhere=True)
            assert timing.result.returncode == 0, timing.result.stdout
            self.record(feature, DEPLOYMENT, timing)


def _first_day(site: Hospital) -> None:
    simulated, source = site.folder / "simulated", site.folder / "source"
    patients, seed = SIZES[site.size]
    simulate(simulated, patients=patients, seed=seed, sample=CHARTS, file_format="parquet")
    enlarge(simulated, source, padding=PADDING)
    site.command("--help")
    site.command("init", site.folder, "--source", source)
    make_project(site.folder, "source", top=LISTED)
    site.command("check")
    site.command("run", feature="The first `run`, which trains")
    site.command("run", feature="`run` again")
    with site.trying("`run` again", PYTHON), redirect_stderr(StringIO()):
        if "cohortml.pipeline.estimates" not in sys.modules:
            cohortml.open_project(site.folder).run()  # Loads the libraries.
    site.python("`run` again", cohortml.Project.run)
    if site.is_small:
        site.command("run --as-of", "2022-12-31")
    site.command("diagnose chd-asd", feature="The first `diagnose`")
    site.command("diagnose chd-asd", feature="`diagnose` again")
    site.python("`diagnose` again", lambda project: project.diagnose("chd-asd"))


def _models(site: Hospital) -> None:
    site.command("train", "chd-asd")
    site.command("evaluate", "chd-asd", *(word for m in COMPARED for word in ("--model", m)))
    site.command("portability", "epilepsy")
    if site.is_small:
        site.python("`train`", lambda project: project.train("chd-asd"))
        site.python("`evaluate`", lambda project: project.evaluate("chd-asd", COMPARED))
        site.python("`portability`", lambda project: project.portability("epilepsy"))
    site.python("`charts`", lambda project: project.charts("chd-asd"))
    site.command("models list")
    site.python("`models list`", cohortml.Project.models)
    sent, other = site.folder / "sent.model", site.folder / "other.model"
    site.command("models export", "chd-asd", "v1", sent)
    site.python("`models export`", lambda project: project.export_model("chd-asd", "v1", other))
    site.command("models import", sent)
    site.python("`models import`", lambda project: project.import_model(other))


def _deployments(site: Hospital) -> None:
    with site.trying("`run` again", DEPLOYMENT), serving(site.folder) as env:
        site.deployment("`run` again", "surveillance/scheduled", env)
        if site.is_small:
            models = f"model={json.dumps(COMPARED)}"
            site.deployment("`train`", "train/scheduled", env, "name=chd-asd")
            site.deployment("`evaluate`", "evaluate/on-demand", env, "name=chd-asd", models)
            site.deployment("`portability`", "portability/on-demand", env, "name=epilepsy")


def _review(site: Hospital) -> None:
    truth, drawing = site.folder / "simulated" / "truth" / "labels.csv", ("chd-asd", "-n", CHARTS)
    site.command("review draw --dry-run", *drawing)
    site.python("`review draw --dry-run`", lambda project: project.plan_review("chd-asd", CHARTS))
    site.command("review draw", *drawing)
    with site.trying("Opening the next chart", PAGE):
        for feature, timing in time_review_page(site.folder, truth):
            site.record(feature, PAGE, timing)
    with site.trying("`review import`", COMMAND):
        [sheet] = site.folder.glob("review/*/worksheet.xlsx")
        fill_in(sheet, truth)
        site.command("review import", sheet, "--reviewer", "Ben")
        site.python("`review import`", lambda project: project.import_reviews(sheet, "Cho"))
    site.command("review status", "chd-asd")
    site.python("`review status`", lambda project: project.review_status("chd-asd"))


def _results(site: Hospital) -> None:
    # The release from before the review stands in for another institution's.
    releases = site.folder / "elsewhere", site.folder / "release"
    site.python("`release`", lambda project: shutil.copytree(project.release(), releases[0]))
    site.command("run", feature="`run` after the review")
    site.command("release")
    site.command("pool", *releases)
    site.python("`pool`", lambda _: cohortml.pool(releases, site.folder / "pooled"))
    counting = "select label, count(*) from cohort group by label"
    site.command("query", counting)
    site.python("`query`", lambda project: project.query(counting))
    site.python("`summary`", cohortml.Project.summary)
    # Last, since nobody reads these charts.
    site.python("`review draw`", lambda project: project.draw_review("chd-asd", CHARTS))


def _outcomes(site: Hospital) -> None:
    make_project(site.folder, "source", top="phenotypes = []\noutcomes = ['mortality']")
    site.command("run", feature="The first `run` for `mortality`, which trains")
    site.command("run", feature="`run` for `mortality` again")


def _table(sites: list[Hospital]) -> Iterator[str]:
    def shown(site: Hospital, key: tuple[str, str]) -> str:
        if (seconds := site.seconds.get(key)) is None:
            return "failed" if key in site.seconds else "-"
        return f"{seconds:.{0 if seconds >= 10 else 1 if seconds >= 0.5 else 2}f}"

    def cell(*key: str) -> str:
        timed_here = any(key in site.seconds for site in sites)
        return " / ".join(shown(site, key) for site in sites) if timed_here else ""

    sizes = " / ".join(f"{SIZES[site.size][0]:,}" for site in sites)
    yield f"| Seconds, on {sizes} patients | {' | '.join(INTERFACES)} |"
    yield "|---|" + "--:|" * len(INTERFACES)
    for feature in dict.fromkeys(feature for site in sites for feature, _ in site.seconds):
        yield f"| {feature} | {' | '.join(cell(feature, each) for each in INTERFACES)} |"


def table(only: str | None = None) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        sites = [Hospital(Path(scratch, size), size) for size in ([only] if only else SIZES)]
        for site in sites:
            for part in (_first_day, _models, _deployments, _review, _results, _outcomes):
                part(site)
        yield from _table(sites)
