"""Progress for people, on standard error. Nothing about a patient may be passed to it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import rich.markup
import rich.progress

from cohortml.runtime.tracking import console, current_tracker

T = TypeVar("T")

_notes: ContextVar[list[str]] = ContextVar("notes")


def say(message: str) -> None:
    current_tracker().info(message)


def note(message: str) -> None:
    """Say something that the run should keep, in `runs.message`."""
    if _keep(message):
        say(message)


def warn(message: str) -> None:
    """A note about something that the user should put right."""
    if _keep(message):
        current_tracker().warning(message)


def _keep(message: str) -> bool:
    """False for a repeat, as from a stage that is tried again."""
    kept = _notes.get([])
    if message in kept:
        return False
    kept.append(message)
    return True


@contextmanager
def keeping_notes(kept: list[str]) -> Iterator[None]:
    token = _notes.set(kept)
    try:
        yield
    finally:
        _notes.reset(token)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """`items`, with a bar on a terminal. Logs get only the lines that `step` writes."""
    if not console.is_terminal:
        return items
    return rich.progress.track(items, description, total, console=console, transient=True)


@contextmanager
def step(description: str) -> Iterator[None]:
    """Show that a step is under way, then how long it took."""
    started = time.perf_counter()
    with console.status(rich.markup.escape(description)):
        yield
    say(f"{description} ({time.perf_counter() - started:.1f} s)")
