"""The Prefect flows. Each takes its command's arguments, and none takes or returns patient data."""

import os
import signal
from collections.abc import Callable
from datetime import date
from pathlib import Path
from threading import current_thread, main_thread

from prefect import flow
from prefect.runtime import deployment

from cohortml.api.project import Project, open_project
from cohortml.flows.serving import SERVED_PROJECT
from cohortml.flows.tracking import PrefectTracker
from cohortml.pipeline.publishing import RunResult
from cohortml.portability.settings import Design
from cohortml.runtime.errors import SettingsError
from cohortml.runtime.tracking import tracked_by


@flow(name="surveillance", persist_result=False, log_prints=False)
def surveillance(
    project: str, as_of: date | None = None, accept_changes: bool = False
) -> RunResult:
    """Extract, validate, classify, score outcomes, estimate, publish and report."""
    return _tracked(Project.run, project, as_of, accept_changes)


@flow(name="train", persist_result=False, log_prints=False)
def train(
    project: str,
    name: str | None = None,
    model: str | None = None,
    promote: bool = False,
    refresh: bool = False,
) -> RunResult:
    """Train, evaluate and register models. Only the first, or a promoted one, is current."""
    return _tracked(Project.train, project, name, model, promote, refresh)


@flow(name="evaluate", persist_result=False, log_prints=False)
def evaluate(
    project: str,
    name: str,
    model: list[str] | str | None = None,
    grid: bool = False,
    refresh: bool = False,
) -> RunResult:
    """Compare models on the same folds."""
    return _tracked(Project.evaluate, project, name, model, grid, refresh)


@flow(name="portability", persist_result=False, log_prints=False)
def portability(
    project: str,
    name: str,
    model: list[str] | str | None = None,
    site: list[str] | None = None,
    train_per_class: int = Design.train_per_class,
    test_per_class: int = Design.test_per_class,
    notes: bool = Design.notes,
    min_visits: int = Design.min_visits,
    refresh: bool = False,
) -> RunResult:
    """Train at some sites and test at the others."""
    design = train_per_class, test_per_class, notes, min_visits
    return _tracked(Project.portability, project, name, model, site, *design, refresh)


# By the name of the project's method that each calls.
FLOWS = {"run": surveillance, "train": train, "evaluate": evaluate, "portability": portability}


def _tracked(job: Callable[..., RunResult], folder: str, *arguments: object) -> RunResult:
    served = os.environ.get(SERVED_PROJECT)
    # Before the folder is opened: its settings can name any program, database or file.
    if served and Path(folder).expanduser().resolve() != Path(served).resolve():
        raise SettingsError(f"This deployment runs the project in {served}, and no other.")
    if current_thread() is main_thread() and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        # Prefect unwinds a flow on SIGTERM, which removes its working copies of patient data.
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    project = open_project(folder)
    # A deployment tries a stage again after a passing fault. A person is told at once.
    tracker = PrefectTracker(
        project.config.settings.schedule.retry_seconds if deployment.id else ()
    )
    with tracked_by(tracker):
        result = job(project, *arguments)
    tracker.report(result)
    return result
