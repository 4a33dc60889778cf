"""Finding thousands of phrases in one pass over the words."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64

from cohortml.text.compiled import compiled
from cohortml.text.mentions.words import LONGEST_SENTENCE, Bytes, Hashes, Ints, Sentences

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


@compiled
def _slot(keys: Hashes, key: np.uint64) -> np.uint64:
    mask = u64(len(keys) - 1)
    slot = (key * _GOLDEN) >> u64(36) & mask
    while keys[slot] != key and keys[slot] != 0:
        slot = (slot + u64(1)) & mask
    return slot


@compiled
def _fill(table: Table, keys: Hashes, values: Ints) -> None:
    for at in range(len(keys)):
        slot = _slot(table.keys, keys[at])
        table.keys[slot], table.values[slot] = keys[at], values[at]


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


def match(trie: Trie, symbols: Ints, sentences: Sentences) -> Hits:
    """From left to right, the longest phrase at each place."""
    room = np.empty((len(Hits._fields), len(symbols)), np.int32)
    # Each word of a sentence can leave one fork for each length of skip.
    forks = np.empty(((MOST_SKIPPED + 1) * LONGEST_SENTENCE, 2), np.int64)
    count = _fill_hits(trie, symbols, sentences.bounds, Hits(*room), forks)
    return Hits(*room[:, :count])


@compiled
def _fill_hits(trie: Trie, symbols: Ints, bounds: Ints, hits: Hits, forks: np.ndarray) -> int:
    (edge_keys, edge_states), from_root, after_skip, entries, skippable = trie
    count = pending = 0
    for sentence in range(len(bounds) - 1):
        first, stop = np.int64(bounds[sentence]), bounds[sentence + 1]
        while first < stop:
            state, at = np.int64(from_root[u64(symbols[u64(first)])]), first + 1
            last, entry = first, -1
            while state:
                if entries[u64(state)] >= 0 and at > last:
                    last, entry = at, entries[u64(state)]
                if after_skip[u64(state)]:
                    for resume in range(at, min(at + MOST_SKIPPED + 1, stop)):
                        forks[pending, 0], forks[pending, 1] = after_skip[state], resume
                        pending += 1
                        if not skippable[symbols[resume]]:
                            break
                if at < stop and symbols[u64(at)] != UNKNOWN:
                    edge = u64(state << 32 | symbols[u64(at)])
                    state, at = np.int64(edge_states[_slot(edge_keys, edge)]), at + 1
                else:
                    state = np.int64(0)
                if not state and pending:
                    pending -= 1
                    state, at = forks[pending, 0], forks[pending, 1]
            if entry >= 0:
                hits.sentence[count], hits.entry[count] = sentence, entry
                hits.first[count], hits.last[count] = first, last
                count += 1
            first = max(last, first + 1)
    return count
