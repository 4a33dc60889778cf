"""The Prefect flows. Each takes its command's arguments, and none takes or returns patient data."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

from prefect import State, flow, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import deployment

from cohortml.config.project import Project
from cohortml.portability.settings import Design
from cohortml.runtime.errors import UnavailableError
from cohortml.runtime.redaction import guarded


@flow(name="surveillance", persist_result=False, log_prints=False)
def surveillance(project: str, as_of: date | None = None) -> None:
    """Extract, validate, classify, score outcomes, estimate, publish and report."""
    from cohortml.flows.surveillance import surveil

    _attempt(surveil, project, as_of)


@flow(name="train", persist_result=False, log_prints=False)
def train(
    project: str, name: str | None = None, model: str | None = None, promote: bool = False
) -> None:
    """Train, evaluate and register models. Only the first, or a promoted one, is current."""
    from cohortml.flows import modelling

    _attempt(modelling.train, project, name, model, promote)


@flow(name="evaluate", persist_result=False, log_prints=False)
def evaluate(
    project: str, name: str, model: list[str] | str | None = None, grid: bool = False
) -> None:
    """Compare models on the same folds."""
    from cohortml.flows import modelling

    _attempt(modelling.evaluate, project, name, model, grid)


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
) -> None:
    """Train at some sites and test at the others."""
    from cohortml.flows.portability import assess_portability

    design = train_per_class, test_per_class, notes, min_visits
    _attempt(assess_portability, project, name, model, site, *design)


def _attempt(body: Callable[..., None], project: str, *arguments: object) -> None:
    """A deployment tries again after a passing fault. A person at a terminal is told at once."""
    waits = Project.open(project).settings.schedule.retry_seconds if deployment.id else ()

    @task(
        name="Attempt",
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(waits),
        retry_delay_seconds=list(waits) or None,
        retry_condition_fn=_is_passing,
    )
    def attempt() -> None:
        guarded(lambda: body(Path(project), *arguments))

    attempt()


def _is_passing(task: Any, task_run: Any, state: State) -> bool:
    return isinstance(state.data, UnavailableError)
