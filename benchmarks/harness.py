"""Timing two ways of doing the same work, in the same process."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Timing:
    seconds: float
    # Resident memory of this process and its children together.
    peak_bytes: int
    result: Any = None


@dataclass(frozen=True)
class Comparison:
    work: str
    ours: Timing
    plain: Timing | None
    # The least ratio of plain time to ours that the project aims for.
    target: float | None = None


def _resident_bytes() -> int:
    total = 0
    this = psutil.Process()
    for process in [this, *this.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def timed(work: Callable[[], Any], repeats: int = 1) -> Timing:
    """The fastest of `repeats` calls, and the last one's result."""
    peak, done = _resident_bytes(), threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.25):
            peak = max(peak, _resident_bytes())

    threading.Thread(target=watch, daemon=True).start()
    times, result = [], None
    try:
        for _ in range(repeats):
            started = time.perf_counter()
            result = work()
            times.append(time.perf_counter() - started)
    finally:
        done.set()
    return Timing(min(times), max(peak, _resident_bytes()), result)


def public_data() -> Path:
    if "COHORTML_TEST_DATA" not in os.environ:
        raise SystemExit("Set COHORTML_TEST_DATA to the public data: see docs/benchmarks.md.")
    return Path(os.environ["COHORTML_TEST_DATA"])
