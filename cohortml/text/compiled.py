"""How the text loops are compiled: once, to a cache on disk, and free of the GIL."""

from typing import Any

import numba

compiled: Any = numba.njit(cache=True, nogil=True)
# For loops that allocate nothing. Otherwise numba counts references to the arrays in every call
# between them, which takes several times as long as the work itself.
uncounted: Any = numba.njit(cache=True, nogil=True, _nrt=False)  # type: ignore[call-overload]
