"""What Prefect is told, when there is a flow run to tell. Only names and counts pass here."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar
from uuid import UUID

from cohortml.runtime.progress import step
from cohortml.runtime.redaction import guarded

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


def flow_run_id() -> str | None:
    if not in_flow_run():
        return None
    from prefect.runtime import flow_run

    return str(flow_run.id)


def mark_crashed(dead_flow_run: str | None, message: str) -> None:
    """Prefect shows a run as Running for good when its worker was killed with it."""
    if dead_flow_run is None or not in_flow_run():
        return
    from prefect import get_client
    from prefect.exceptions import ObjectNotFound
    from prefect.states import Crashed

    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        state = client.read_flow_run(UUID(dead_flow_run)).state
        if state and state.is_running():
            client.set_flow_run_state(dead_flow_run, Crashed(message=message), force=True)
