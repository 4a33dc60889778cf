"""A stage: a function with typed inputs and outputs, which is safe to call again after a fault."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from cohortml.runtime.progress import step
from cohortml.runtime.redaction import guarded
from cohortml.runtime.tracking import current_tracker

P = ParamSpec("P")
T = TypeVar("T")


def stage(title: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Give a function a line of progress and, in a flow run, a task with retries of its own.

    `title` is formatted with the function's arguments. Stages do not call each other, since
    their retries would multiply.
    """

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def tracked(*arguments: P.args, **keywords: P.kwargs) -> T:
            shown = title.format_map(signature.bind(*arguments, **keywords).arguments)
            work = functools.partial(function, *arguments, **keywords)
            with step(shown):
                return current_tracker().run_stage(function.__name__, shown, lambda: guarded(work))

        return tracked

    return decorate
