"""How the text loops are compiled: once, to a cache on disk, and free of the GIL."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast
from zipfile import BadZipFile

import numba
import numpy as np
from numba.extending import register_jitable

Arrays = TypeVar("Arrays", bound=tuple[Any, ...])

compiled: Any = numba.njit(cache=True, nogil=True)
# For a loop that makes no array: counting references can take longer than its work.
UNCOUNTED: dict[str, Any] = {"_nrt": False}
uncounted: Any = numba.njit(cache=True, nogil=True, **UNCOUNTED)
# For a part of a hot loop: a call would count references to every array of its arguments.
inlined: Any = numba.njit(inline="always")
# Plain Python, which is compiled as part of whatever calls it.
rule: Any = register_jitable


def with_rules(function: Callable[..., Any], /, **options: Any) -> Any:
    """Compiles a function whose rules lie in other files of its folder.

    numba would keep the cached code until the function's own file changed. It files that code
    under the function's name, so the name takes a checksum of them all.
    """
    function.__qualname__ += f"_{_checksum(function, '*.py')}"
    return numba.njit(cache=True, nogil=True, **options)(function)


def kept_on_disk(build: Callable[[], Arrays], kind: type[Arrays]) -> Arrays:
    """Arrays in nested named tuples, built once from the files of `build`'s folder.

    They are kept where numba keeps that folder's code, without pickling.
    """
    folder = Path(compiled(build).stats.cache_path)
    path = folder / f"{build.__name__}_{_checksum(build, '*.*')}.npz"
    with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile), np.load(path) as kept:
        return cast(Arrays, _nested(kind, (kept[f"arr_{n}"] for n in count())))
    built = build()
    with suppress(OSError), TemporaryDirectory(dir=folder) as scratch:
        np.savez(Path(scratch, path.name), *_flat(built))
        Path(scratch, path.name).replace(path)
    return built


def _flat(value: Any) -> list[np.ndarray]:
    return [a for part in value for a in _flat(part)] if isinstance(value, tuple) else [value]


def _nested(kind: Any, arrays: Iterator[np.ndarray]) -> Any:
    if not hasattr(kind, "_fields"):
        return next(arrays)
    return kind(*(_nested(part, arrays) for part in kind.__annotations__.values()))


def _checksum(function: Callable[..., Any], pattern: str) -> str:
    files = sorted(Path(function.__code__.co_filename).parent.glob(pattern))
    return f"{zlib.crc32(b''.join(file.read_bytes() for file in files)):x}"
