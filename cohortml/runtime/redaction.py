"""Unexpected errors, redacted of their messages: any library's message may quote a patient."""

import errno
import functools
import os
import re
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from subprocess import TimeoutExpired
from typing import ParamSpec, TypeVar

from cohortml.runtime.errors import CohortmlError, SettingsError, UnavailableError

P = ParamSpec("P")
T = TypeVar("T")

_OPEN, _CLOSE = "<cohortml-fault>", "</cohortml-fault>"
_JVM_CAUSE = re.compile(
    r"^(?:: |Caused by: )((?:java|org|scala)\.[\w.$]+(?:Exception|Error))", re.M
)
_FULL = "The disk is full. Free some space and run again; the last results are untouched."
_GPU_FULL = (
    'The GPU ran out of memory. Lower the model\'s `batch_size`, or set CUDA_VISIBLE_DEVICES="".'
)
_MEMORY = 'Raise `memory` under [spark], as in memory = "4g".'
_OUT_OF_MEMORY = re.compile(
    "OutOfMemoryError|UNABLE_TO_ACQUIRE_MEMORY|INVALID_(DRIVER|EXECUTOR)_MEMORY"
)
_FAULTS_KEPT = 20

_fault_folder: Path | None = None


def keep_faults_in(folder: Path | None) -> None:
    global _fault_folder
    _fault_folder = folder


def fault_folder() -> Path | None:
    return _fault_folder


def redact(error: Exception) -> CohortmlError:
    """An error that is safe to print, log and send to Prefect."""
    if isinstance(error, CohortmlError):
        return type(error)(str(error))
    text = str(error)
    if getattr(error, "errno", None) == errno.ENOSPC or "No space left on device" in text:
        return UnavailableError(_FULL)
    if isinstance(error, PermissionError):
        return UnavailableError(f"Permission denied for {error.filename}.")
    java_exit = _java_exit_code(error)
    if _OUT_OF_MEMORY.search(text) or java_exit in (3, 52):
        return SettingsError(f"Spark has too little memory. {_MEMORY}")
    if java_exit == -9:
        return UnavailableError(
            "Spark's Java was killed, most likely because this machine ran out of memory. "
            "Free some, or lower `memory` under [spark]."
        )
    if "CUDA out of memory" in text:
        return SettingsError(_GPU_FULL)
    if marked := re.search(f"{_OPEN}(.*?){_CLOSE}", text, re.S):
        return CohortmlError(f"In a Spark executor: {marked[1]}")
    condition = getattr(error, "getCondition", lambda: None)()
    kinds = [type(error).__name__, *filter(None, [condition]), *_JVM_CAUSE.findall(text)]
    frames = traceback.extract_tb(error.__traceback__)
    lines = [
        f"Unexpected fault: {', '.join(dict.fromkeys(kinds))}. Its message is withheld, as "
        "it could quote patient data. Please report it with these lines:",
        *(f"  {Path(*Path(f.filename).parts[-3:])}:{f.lineno} {f.name}" for f in frames),
    ]
    if path := _write_fault(error):
        lines.append(f"The whole fault, which must be treated as patient data, is in {path}")
    return CohortmlError("\n".join(lines))


def _java_exit_code(error: Exception) -> int | None:
    """None unless this process started a JVM that has ended. 3 and 52 mean a full heap."""
    context = getattr(sys.modules.get("pyspark"), "SparkContext", None)
    process = getattr(context and context._gateway, "proc", None)
    if process and (isinstance(error, ConnectionError) or "py4j" in type(error).__module__):
        # It drops its connections before it ends.
        with suppress(TimeoutExpired):
            return int(process.wait(10 if type(error).__name__ != "Py4JJavaError" else 0))
    return None


def _write_fault(error: Exception) -> Path | None:
    if _fault_folder is None:
        return None
    # A fault that cannot be written must not hide the first.
    with suppress(OSError):
        for folder in (_fault_folder.parent, _fault_folder):
            folder.mkdir(mode=0o700, exist_ok=True)
        for old in sorted(_fault_folder.glob("*.txt"))[: 1 - _FAULTS_KEPT]:
            old.unlink(missing_ok=True)
        prefix = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-"
        descriptor, name = tempfile.mkstemp(".txt", prefix, _fault_folder)
        with os.fdopen(descriptor, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(
                "This file may quote patients' data. Read it before you pass any of it on.\n\n"
            )
            file.writelines(traceback.format_exception(error))
        return Path(name)
    return None


def guarded(work: Callable[[], T]) -> T:
    """`work()`, with any error redacted."""
    try:
        return work()
    except Exception as error:
        safe = redact(error)
    # Raised out here, so that it does not carry the original as its context.
    raise safe


def redacting(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def safely(*arguments: P.args, **keywords: P.kwargs) -> T:
        return guarded(lambda: function(*arguments, **keywords))

    return safely


def in_executor(work: Callable[[], T], faults: Path | None) -> T:
    """`work()`, with any error redacted, and marked for `redact` to find in Spark's own message."""
    keep_faults_in(faults)
    try:
        return work()
    except Exception as error:
        safe = RuntimeError(f"{_OPEN}{redact(error)}{_CLOSE}")
    raise safe
