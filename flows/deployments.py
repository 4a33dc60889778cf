"""The Prefect flows. Each takes its command's arguments, and none takes or returns patient data."""

from datetime import date
from pathlib import Path

from prefect import flow

from cohortml.faults import guarded


@flow(name="surveillance", persist_result=False, log_prints=False)
def surveillance(project: str, as_of: date | None = None) -> None:
    """Extract, validate, classify, score outcomes, estimate, publish and report."""
    from cohortml.flows.surveillance import surveil

    guarded(lambda: surveil(Path(project), as_of))


@flow(name="train", persist_result=False, log_prints=False)
def train(
    project: str, name: str | None = None, model: str | None = None, promote: bool = False
) -> None:
    """Train, evaluate and register models. Only the first, or a promoted one, is current."""
    from cohortml.flows import modelling

    guarded(lambda: modelling.train(Path(project), name, model, promote))


@flow(name="evaluate", persist_result=False, log_prints=False)
def evaluate(
    project: str, name: str, model: list[str] | str | None = None, grid: bool = False
) -> None:
    """Compare models on the same folds."""
    from cohortml.flows import modelling

    guarded(lambda: modelling.evaluate(Path(project), name, model, grid))


@flow(name="portability", persist_result=False, log_prints=False)
def portability(project: str, name: str) -> None:
    """Train at some sites and test at the others."""
    from cohortml.flows.portability import assess_portability

    guarded(lambda: assess_portability(Path(project), name))
