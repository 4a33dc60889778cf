"""How the text loops are compiled: once, to a cache on disk, and free of the GIL."""

from typing import Any

import numba

compiled: Any = numba.njit(cache=True, nogil=True)
