"""Work that releases the GIL, side by side."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from itertools import takewhile
from threading import Event
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
# Each thread holds some data, so memory would otherwise grow with the machine.
_MOST_THREADS = 8
_abandoned: ContextVar[Event] = ContextVar("abandoned")


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, in order. Unlike an executor's own, it takes only a few items ahead."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads, initializer=_abandoned.set, initargs=(gone := Event(),))
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        gone.set()
        pool.shutdown(cancel_futures=True)


def while_wanted(items: Iterable[T]) -> Iterator[T]:
    """For long work under `in_threads`: it ends when the caller is interrupted or fails."""
    return takewhile(lambda _: not _abandoned.get(Event()).is_set(), items)
