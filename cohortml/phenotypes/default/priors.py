"""The columns of a logistic regression, each weight with its own normal prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from cohortml.phenotypes.model import Floats


@dataclass(frozen=True)
class Features:
    """Named columns, with what is believed of their weights before any label is seen."""

    names: list[str]
    values: sparse.csr_array
    # A row for each column and a column for each class.
    expected: Floats
    prior_sd: Floats
    # The factor by which each prior SD grows when regularisation is relaxed by one step.
    sd_step: Floats

    @classmethod
    def of(
        cls,
        names: list[str],
        values: Any,
        prior_sd: float,
        classes: int | Floats,
        sd_step: float = 1.0,
    ) -> Self:
        """`classes` is the expected weights, or just the number of classes when all are 0."""
        expected = np.zeros((len(names), classes)) if isinstance(classes, int) else classes
        matrix = sparse.csr_array(values, dtype=np.float64)
        return cls(
            names, matrix, expected, np.full(len(names), prior_sd), np.full(len(names), sd_step)
        )

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> Self:
        return cls(
            [name for part in parts for name in part.names],
            sparse.hstack([part.values for part in parts], format="csr"),
            np.vstack([part.expected for part in parts]),
            np.concatenate([part.prior_sd for part in parts]),
            np.concatenate([part.sd_step for part in parts]),
        )
