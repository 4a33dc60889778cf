"""Rows of unequal length, held flat."""

from dataclasses import dataclass
from typing import Self

import numba
import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Ragged:
    """Row i is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of_lengths(cls, values: np.ndarray, lengths: np.ndarray) -> Self:
        return cls(values, np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64))

    @classmethod
    def of_spans(cls, values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> Self:
        """Rows copied from anywhere in `values`."""
        return cls.of_lengths(_gather(values, starts, lengths), lengths)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def rows(self) -> np.ndarray:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def take(self, rows: np.ndarray) -> Self:
        starts = self.offsets[rows]
        return self.of_spans(self.values, starts, self.offsets[rows + 1] - starts)

    def renumbered(self, numbers: np.ndarray) -> "Ragged":
        return Ragged(numbers[self.values], self.offsets)

    def compacted(self) -> tuple[np.ndarray, "Ragged"]:
        """The distinct values, and the same rows as positions among them."""
        present = np.bincount(self.values) > 0
        return np.flatnonzero(present), self.renumbered(np.cumsum(present, dtype=np.int32) - 1)

    def matrix(self, columns: int) -> sparse.csr_array:
        """A one for each value of each row."""
        ones = np.ones(len(self.values), np.float32)
        return sparse.csr_array((ones, self.values, self.offsets), (len(self), columns), copy=True)


@numba.njit(cache=True, nogil=True)
def _gather(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    gathered, size = np.empty(lengths.sum(), values.dtype), 0
    for row, start in enumerate(starts):
        for place in range(start, start + lengths[row]):
            gathered[size] = values[place]
            size += 1
    return gathered
