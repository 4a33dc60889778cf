"""Finding thousands of phrases in one pass over the words."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numba import njit

from cohortml.text.mentions.words import Bytes, Hashes, Ints, Sentences

# Symbols: any word that no phrase has, and `...` in a phrase.
UNKNOWN, ANY_WORDS = 0, 1
MOST_SKIPPED = 3
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Table(NamedTuple):
    """An open-addressing hash table, in which a missing key has the value 0."""

    keys: Hashes
    values: Ints


class Trie(NamedTuple):
    # State and symbol to state. Edges from the root and by ANY_WORDS are also laid out flat.
    edges: Table
    from_root: Ints
    after_skip: Ints
    # By state: the entry of the phrase that ends here, else -1.
    entry: Ints
    # By symbol: whether `...` may pass over it.
    skippable: Bytes


class Hits(NamedTuple):
    sentence: Ints
    # The words from `first` up to `last`.
    first: Ints
    last: Ints
    entry: Ints


@njit(cache=True, nogil=True, _nrt=False)
def _slot(keys: Hashes, key: np.uint64) -> int:
    mask = len(keys) - 1
    slot = np.int64((key * _GOLDEN) >> np.uint64(36)) & mask
    while keys[slot] != key and keys[slot] != 0:
        slot = (slot + 1) & mask
    return int(slot)


@njit(cache=True, nogil=True)
def _fill(table: Table, keys: Hashes, values: Ints) -> None:
    for at in range(len(keys)):
        slot = _slot(table.keys, keys[at])
        table.keys[slot], table.values[slot] = keys[at], values[at]


def make_table(items: Mapping[int, int]) -> Table:
    size = 4 << len(items).bit_length()
    table = Table(np.zeros(size, np.uint64), np.zeros(size, np.int32))
    _fill(table, np.fromiter(items, np.uint64), np.fromiter(items.values(), np.int32))
    return table


@njit(cache=True, nogil=True)
def look_up(table: Table, keys: Hashes) -> Ints:
    known, values = table
    found = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        found[at] = values[_slot(known, keys[at])]
    return found


def make_trie(entries: Mapping[tuple[int, ...], int], skippable: Bytes) -> Trie:
    edges: dict[int, int] = {}
    ends = {}
    for phrase, entry in entries.items():
        state = 0
        for symbol in phrase:
            state = edges.setdefault(state << 32 | symbol, len(edges) + 1)
        ends[state] = entry
    table, states = make_table(edges), np.arange(len(edges) + 1, dtype=np.uint64)
    entry_of_state = np.full(len(states), -1, np.int32)
    entry_of_state[list(ends)] = list(ends.values())
    return Trie(
        table,
        from_root=look_up(table, np.arange(len(skippable), dtype=np.uint64)),
        after_skip=look_up(table, states << np.uint64(32) | np.uint64(ANY_WORDS)),
        entry=entry_of_state,
        skippable=skippable,
    )


@njit(cache=True, nogil=True)
def match(trie: Trie, symbols: Ints, sentences: Sentences) -> Hits:
    """From left to right, the longest phrase at each place."""
    (edge_keys, edge_states), from_root, after_skip, entries, skippable = trie
    bounds = sentences.bounds
    hits = np.empty((4, len(symbols)), np.int32)
    count = 0
    forks = [(0, 0)]
    forks.pop()
    for sentence in range(len(bounds) - 1):
        first, stop = np.int64(bounds[sentence]), bounds[sentence + 1]
        while first < stop:
            state, at = np.int64(from_root[symbols[first]]), first + 1
            last, entry = first, -1
            while state:
                if entries[state] >= 0 and at > last:
                    last, entry = at, entries[state]
                if after_skip[state]:
                    for resume in range(at, min(at + MOST_SKIPPED + 1, stop)):
                        forks.append((np.int64(after_skip[state]), resume))
                        if not skippable[symbols[resume]]:
                            break
                if at < stop and symbols[at] != UNKNOWN:
                    edge = np.uint64(state << 32 | symbols[at])
                    state, at = np.int64(edge_states[_slot(edge_keys, edge)]), at + 1
                else:
                    state = 0
                if not state and forks:
                    state, at = forks.pop()
            if entry >= 0:
                hits[0, count], hits[1, count] = sentence, first
                hits[2, count], hits[3, count] = last, entry
                count += 1
            first = max(last, first + 1)
    return Hits(hits[0, :count], hits[1, :count], hits[2, :count], hits[3, :count])
