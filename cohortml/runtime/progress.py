"""Progress for people, on standard error. Nothing about a patient may be passed to it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import rich.markup
import rich.progress
from rich.console import Console

T = TypeVar("T")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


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
