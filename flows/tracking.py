"""What Prefect is told, when there is a flow run to tell. Only names and counts pass here."""

import sys
from collections.abc import Callable
from typing import TypeVar

from cohortml.faults import guarded
from cohortml.progress import step

T = TypeVar("T")


def in_flow_run() -> bool:
    # Without a Prefect server, commands do not pay for importing it.
    if "prefect" not in sys.modules:
        return False
    from prefect.context import FlowRunContext

    return FlowRunContext.get() is not None


def run_step(description: str, work: Callable[[], T]) -> T:
    """Do `work` with a line of progress, and as a task of the flow run."""
    with step(description):
        if not in_flow_run():
            return work()
        from prefect import task
        from prefect.cache_policies import NO_CACHE

        # The result stays here: Prefect would search through it, and might store it.
        results: list[T] = []

        @task(name=description, cache_policy=NO_CACHE, persist_result=False)
        def tracked() -> None:
            results.append(guarded(work))

        tracked()
        return results[0]


def post_summary(markdown: str) -> None:
    if in_flow_run():
        from prefect.artifacts import create_markdown_artifact

        create_markdown_artifact(markdown, key="cohortml-summary")


def emit_alarm(run_id: str, message: str) -> None:
    if in_flow_run():
        from prefect.events import emit_event

        resource = {"prefect.resource.id": f"cohortml.run.{run_id}"}
        emit_event("cohortml.drift.alarm", resource, payload={"message": message})
