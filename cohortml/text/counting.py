"""The compiled loops that count n-grams.

Each n-gram of interest is a node, numbered from 1; node 0 stands for every other. An n-gram is
the pair of its first and its last (n-1)-gram, so one pass over a window of nodes,
`window[i] = node_of(window[i], window[i + 1])`, turns words into bigrams, and the next turns those
into trigrams. Pairs live in open-addressing tables of (key, value) rows, with key 0 for empty.
"""

import numpy as np
from numpy import uint64 as u64

from cohortml.text.compiled import compiled

WINDOW = 2048  # words handled at a time, so that all passes over them hit the fastest cache
NO_PAIR = 1  # the key of any pair with node 0 in it


def pair_keys(firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    return firsts.astype(u64) << u64(32) | lasts.astype(u64)


def pair_nodes(keys: np.ndarray) -> tuple[list[int], list[int]]:
    return (keys >> u64(32)).tolist(), (keys & u64(0xFFFFFFFF)).tolist()


@compiled
def _key(first: np.uint32, last: np.uint32) -> np.uint64:
    return u64(first) << u64(32) | u64(last) if min(first, last) else u64(NO_PAIR)


@compiled
def _find(table: np.ndarray, key: np.uint64) -> np.uint64:
    """The row that holds the key, or the empty one where it belongs."""
    mask = u64(len(table) - 1)
    row = (key * u64(0x9E3779B97F4A7C15) >> u64(32)) & mask
    # One test for "found" and "empty" alike: which of the two it is cannot be predicted.
    while min(table[row, 0] ^ key, table[row, 0]):
        row = (row + u64(1)) & mask
    return row


@compiled
def pair_table(keys: np.ndarray, values: np.ndarray, room: int) -> np.ndarray:
    """A table of at least `room` rows that holds each key's total value."""
    rows = 16
    while rows < room:
        rows *= 2
    table = np.zeros((rows, 2), u64)
    for index, key in enumerate(keys):
        if key:
            row = _find(table, key)
            table[row, 0] = key
            table[row, 1] += values[index]
    return table


@compiled
def _load(window: np.ndarray, ids: np.ndarray, word_nodes: np.ndarray) -> None:
    for at in range(len(ids)):
        window[at] = word_nodes[np.uint32(ids[at])]


@compiled
def _lengthen(window: np.ndarray, size: int, pairs: np.ndarray) -> None:
    for at in range(size):
        window[at] = pairs[_find(pairs, _key(window[at], window[at + 1])), 1]


@compiled
def _tally_pairs(window: np.ndarray, size: int, tally: np.ndarray) -> int:
    """Count neighbouring nodes, and return how many pairs were new."""
    new = 0
    for at in range(size):
        key = _key(window[at], window[at + 1])
        row = _find(tally, key)
        new += tally[row, 0] == 0
        tally[row, 0] = key
        tally[row, 1] += u64(1)
    return new


@compiled
def count_words(ids: np.ndarray, starts: np.ndarray, stops: np.ndarray, words: int) -> np.ndarray:
    counts = np.zeros(words, np.int64)
    for document in range(len(starts)):
        for word in ids[starts[document] : stops[document]]:
            counts[np.uint32(word)] += 1
    return counts


@compiled
def count_extensions(
    ids: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    word_nodes: np.ndarray,
    pairs: np.ndarray,
    length: int,
) -> np.ndarray:
    """A (key, count) table of the n-grams of this length whose two parts are both nodes."""
    window = np.empty(WINDOW + length, np.uint32)
    tally, used = np.zeros((8 * WINDOW, 2), u64), 0
    for document in range(len(starts)):
        for start in range(starts[document], stops[document], WINDOW):
            if 2 * (used + WINDOW) > len(tally):
                tally = pair_table(tally[:, 0].copy(), tally[:, 1].copy(), 4 * len(tally))
            size = min(WINDOW + length - 1, stops[document] - start)
            _load(window, ids[start : start + size], word_nodes)
            for shorter in range(1, length - 1):
                _lengthen(window, size - shorter, pairs)
            used += _tally_pairs(window, size - length + 1, tally)
    return tally


@compiled
def count_nodes(
    ids: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    word_nodes: np.ndarray,
    pairs: np.ndarray,
    longest: int,
    node_columns: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each document's count of each node that has a column, as the three arrays of a CSR matrix."""
    room = np.minimum((stops - starts) * longest, len(node_columns)).sum()
    values, columns = np.empty(room, np.int32), np.empty(room, np.int32)
    row_ends = np.zeros(len(starts) + 1, np.int64)
    window = np.empty(WINDOW + longest, np.uint32)
    counts = np.zeros(len(node_columns), np.int64)
    met = np.empty(len(node_columns) + 1, np.uint32)
    filled = 0
    for document in range(len(starts)):
        distinct = u64(0)
        for start in range(starts[document], stops[document], WINDOW):
            size = min(WINDOW + longest - 1, stops[document] - start)
            _load(window, ids[start : start + size], word_nodes)
            for extra in range(min(longest, size)):
                if extra:
                    _lengthen(window, size - extra, pairs)
                for node in window[: min(WINDOW, size - extra)]:
                    met[distinct] = node
                    distinct += u64(counts[node] == 0)
                    counts[node] += 1
        for node in met[:distinct]:
            if node_columns[node] >= 0:
                values[filled], columns[filled] = counts[node], node_columns[node]
                filled += 1
            counts[node] = 0
        row_ends[document + 1] = filled
    return values[:filled], columns[:filled], row_ends
