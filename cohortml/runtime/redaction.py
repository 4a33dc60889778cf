"""Unexpected errors, redacted of their messages: any library's message may quote a patient."""

import errno
import functools
import re
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

from cohortml.runtime.errors import CohortmlError, UnavailableError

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


def redact(error: Exception) -> CohortmlError:
    """An error that is safe to print, log and send to Prefect."""
    if isinstance(error, CohortmlError):
        return type(error)(str(error))
    text = str(error)
    if getattr(error, "errno", None) == errno.ENOSPC or "No space left on device" in text:
        return UnavailableError(_FULL)
    if isinstance(error, PermissionError):
        return UnavailableError(f"Permission denied for {error.filename}.")
    if "java.lang.OutOfMemoryError" in text:
        return CohortmlError("Spark ran out of memory. Raise `memory` under [spark].")
    if "CUDA out of memory" in text:
        return CohortmlError(_GPU_FULL)
    if in_executor := re.search(f"{_OPEN}(.*?){_CLOSE}", text, re.S):
        return CohortmlError(f"In a Spark executor: {in_executor[1]}")
    condition = getattr(error, "getCondition", lambda: None)()
    kinds = [type(error).__name__, *filter(None, [condition]), *_JVM_CAUSE.findall(text)]
    frames = traceback.extract_tb(error.__traceback__)
    return CohortmlError(
        "\n".join(
            [
                f"Unexpected fault: {', '.join(dict.fromkeys(kinds))}. Its message is withheld, as "
                "it could quote patient data. Please report it with these lines:",
                *(f"  {Path(*Path(f.filename).parts[-3:])}:{f.lineno} {f.name}" for f in frames),
            ]
        )
    )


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


def for_driver(error: Exception) -> RuntimeError:
    """What an executor raises, marked so that `redact` can find it in Spark's own message."""
    return RuntimeError(f"{_OPEN}{redact(error)}{_CLOSE}")
