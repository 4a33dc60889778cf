"""Class names as indices, and classes as the sides that are reported."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from cohortml.estimation.intervals import Mask
from cohortml.phenotypes.definition import Phenotype

Indices = NDArray[np.intp]

UNDECIDED_CLASS = -1


def class_indices(phenotype: Phenotype, names: ArrayLike) -> Indices:
    """Each name's place among the classes, or UNDECIDED_CLASS for a null."""
    # `pa.array` would take a column apart value by value.
    column = names if isinstance(names, pa.ChunkedArray) else pa.array(names)
    found = pc.index_in(column.cast(pa.string()), pa.array(phenotype.classes))
    return np.asarray(found.fill_null(UNDECIDED_CLASS), np.intp)


def side_members(phenotype: Phenotype) -> Mask:
    """A row per class and a column per side. The first columns are the classes themselves."""
    return np.array(
        [[name in side for side in phenotype.sides.values()] for name in phenotype.classes]
    )
