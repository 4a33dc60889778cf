"""A hash table from words' keys to numbers, for compiled code."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64
from numpy.typing import NDArray

from cohortml.text.compiled import compiled, inlined

Ints = NDArray[np.int32]
Hashes = NDArray[np.uint64]
Bytes = NDArray[np.uint8]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Table(NamedTuple):
    """Open addressing. A missing key has the value 0."""

    keys: Hashes
    values: Ints


@inlined
def slot(keys: Hashes, key: np.uint64) -> np.uint64:
    mask = u64(len(keys) - 1)
    at = (key * _GOLDEN) >> u64(36) & mask
    while keys[at] != key and keys[at] != 0:
        at = (at + u64(1)) & mask
    return at


@inlined
def value_of(table: Table, key: np.uint64) -> int:
    return int(table.values[slot(table.keys, key)])


@compiled
def _fill(table: Table, keys: Hashes, values: Ints) -> None:
    for at in range(len(keys)):
        place = slot(table.keys, keys[at])
        table.keys[place], table.values[place] = keys[at], values[at]


def make_table(items: Mapping[int, int]) -> Table:
    size = 4 << len(items).bit_length()
    table = Table(np.zeros(size, np.uint64), np.zeros(size, np.int32))
    _fill(table, np.fromiter(items, np.uint64), np.fromiter(items.values(), np.int32))
    return table


@compiled
def look_up(table: Table, keys: Hashes) -> Ints:
    known, values = table
    found = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        found[at] = values[slot(known, keys[at])]
    return found
