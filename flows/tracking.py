"""What Prefect is told of a run. Only names and counts pass here."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar
from uuid import UUID

from prefect import State, get_client, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed

from cohortml.pipeline.publishing import RunResult
from cohortml.runtime.errors import UnavailableError
from cohortml.runtime.tracking import Tracker

T = TypeVar("T")


class PrefectTracker(Tracker):
    def __init__(self, retry_seconds: Sequence[float]) -> None:
        self.flow_run_id = str(flow_run.id)
        self._waits, self._log = list(retry_seconds), get_run_logger()

    def run_stage(self, name: str, title: str, work: Callable[[], T]) -> T:
        # A stage's inputs and result stay here: Prefect would search them, and might store them.
        results: list[T] = []

        @task(
            name=name,
            # Prefect formats the name.
            task_run_name=title.replace("{", "{{").replace("}", "}}"),
            retries=len(self._waits),
            retry_delay_seconds=self._waits or None,
            retry_condition_fn=_is_transient,
            cache_policy=NO_CACHE,
            persist_result=False,
        )
        def run() -> None:
            results.append(work())

        run()
        return results[0]

    def info(self, message: str) -> None:
        self._log.info(message)

    def warning(self, message: str) -> None:
        self._log.warning(message)

    def mark_crashed(self, flow_run_id: str, message: str) -> None:
        """Prefect shows a run as Running for good when its worker was killed with it."""
        with get_client(sync_client=True) as client, suppress(ObjectNotFound):
            state = client.read_flow_run(UUID(flow_run_id)).state
            if state and state.is_running():
                client.set_flow_run_state(flow_run_id, Crashed(message=message), force=True)

    def report(self, result: RunResult) -> None:
        alarms = [f"Alarm: {alarm}" for alarm in result.alarms]
        if result.summary:
            create_markdown_artifact("\n\n".join([result.summary, *alarms]), key="cohortml-summary")
        resource = {"prefect.resource.id": f"cohortml.run.{result.run_id}"}
        for alarm in result.alarms:
            self.warning(f"Alarm: {alarm}")
            emit_event("cohortml.drift.alarm", resource, payload={"message": alarm})
        if result.report:
            self.info(f"Report: {result.report}")


def _is_transient(task: Any, task_run: Any, state: State) -> bool:
    return isinstance(state.data, UnavailableError)
