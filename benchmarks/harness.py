"""Timing two ways of doing the same work, in the same run."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from tests.commands import command


@dataclass(frozen=True)
class Timing:
    seconds: float
    # Resident memory of all the processes that did the work, together.
    peak_bytes: int = 0
    result: Any = None
    # For a command: of its own process, without Spark's JVM and workers.
    driver_bytes: int = 0
    # Of all the processes and all the calls.
    cpu_seconds: float = 0.0


@dataclass(frozen=True)
class Comparison:
    work: str
    ours: Timing
    plain: Timing | None = None
    # The least ratio of plain time to ours that the project aims for.
    target: float | None = None


def _resident_bytes(processes: list[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def _cpu_seconds(processes: Iterable[psutil.Process]) -> dict[psutil.Process, float]:
    spent = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            spent[process] = sum(process.cpu_times()[:2])
    return spent


def timed(work: Callable[[], Any], repeats: int = 1, elsewhere: bool = False) -> Timing:
    """The fastest of `repeats` calls, and the last one's result.

    With `elsewhere`, child processes do the work, and this one's memory is not counted.
    """
    this, peak, driver, done = psutil.Process(), 0, 0, threading.Event()
    earlier: set[psutil.Process] = set()
    # Watched, since nobody waits for Java, and so no parent's account holds its time.
    before, spent, own_before = _cpu_seconds(this.children(recursive=True)), {}, os.times()

    def look() -> None:
        nonlocal peak, driver, earlier
        # Only those seen twice: until its exec, Hadoop's `chmod` shows all of Java's memory again.
        now = set(this.children(recursive=True))
        family = [*now & {*earlier, *this.children()}] + ([] if elsewhere else [this])
        earlier = now
        spent.update(_cpu_seconds(now))
        peak = max(peak, _resident_bytes(family))
        driver = max(driver, _resident_bytes(this.children()) if elsewhere else 0)

    def watch() -> None:
        while not done.wait(0.25):
            look()

    threading.Thread(target=watch, daemon=True).start()
    times, result = [], None
    try:
        for _ in range(repeats):
            started = time.perf_counter()
            result = work()
            times.append(time.perf_counter() - started)
    finally:
        done.set()
    look()
    own, waited_for = (sum(os.times()[at : at + 2]) - sum(own_before[at : at + 2]) for at in (0, 2))
    watched = sum(seconds - before.get(process, 0) for process, seconds in spent.copy().items())
    cpu = max(watched, waited_for) + (0 if elsewhere else own)
    return Timing(min(times), peak, result, driver, cpu)


def timed_command(program: str, *words: object, env: Mapping[str, str] | None = None) -> Timing:
    """An installed program, start-up included."""

    def work() -> None:
        done = command(program, *words, env=env)
        if done.returncode:
            raise SystemExit(f"{program} {words} failed:\n{done.stdout}{done.stderr}")

    return timed(work, elsewhere=True)


def forget_kept(project: Path) -> None:
    for kept in ("scores", "copy"):
        shutil.rmtree(project / "state" / kept, ignore_errors=True)


def public_data() -> Path:
    if "COHORTML_TEST_DATA" not in os.environ:
        raise SystemExit("Set COHORTML_TEST_DATA to the public data: see docs/benchmarks.md.")
    return Path(os.environ["COHORTML_TEST_DATA"])
