"""Who is told how a run is going: the terminal, or an orchestrator that takes its place."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console

T = TypeVar("T")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Tracker:
    """The terminal. Only names and counts may be passed to a tracker."""

    # The orchestrator's own id for this run.
    flow_run_id: str | None = None

    def run_stage(self, name: str, title: str, work: Callable[[], T]) -> T:
        return work()

    def info(self, message: str) -> None:
        console.print(message)

    def warning(self, message: str) -> None:
        console.print(message)

    def mark_crashed(self, flow_run_id: str, message: str) -> None:
        """Record that an earlier run died without saying so."""


_TERMINAL = Tracker()
_current = ContextVar("tracker", default=_TERMINAL)
current_tracker = _current.get


@contextmanager
def tracked_by(tracker: Tracker) -> Iterator[None]:
    token = _current.set(tracker)
    try:
        yield
    finally:
        _current.reset(token)
