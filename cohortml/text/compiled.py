"""How the text loops are compiled: once, to a cache on disk, and free of the GIL."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

compiled: Any = numba.njit(cache=True, nogil=True)
# For a part of a hot loop: a call would count references to every array of its arguments.
inlined: Any = numba.njit(inline="always")
# Plain Python, which is compiled as part of whatever calls it.
rule: Any = register_jitable


def with_rules(function: Callable[..., Any]) -> Any:
    """Compiles a function whose rules lie in other files of its folder.

    numba would keep the cached code until the function's own file changed. It files that code
    under the function's name, so the name takes a checksum of them all.
    """
    files = sorted(Path(function.__code__.co_filename).parent.glob("*.py"))
    function.__qualname__ += f"_{zlib.crc32(b''.join(file.read_bytes() for file in files)):x}"
    return compiled(function)
