"""Finding thousands of phrases in one pass over the words."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64

from cohortml.text.compiled import inlined, uncounted
from cohortml.text.mentions.sentences import LONGEST_SENTENCE, Sentences
from cohortml.text.mentions.table import Bytes, Ints, Table, look_up, make_table, slot

# Symbols: any word that no phrase has, and `...` in a phrase.
UNKNOWN, ANY_WORDS = 0, 1
MOST_SKIPPED = 3
# What a word may do inside a phrase, as bits. `...` cannot pass a barrier. A modifier, or a short
# aside in brackets, may stand between any two words. After a conjunction the phrase may share its
# end with another: "atrial and ventricular septal defects".
BARRIER, MODIFIER, CONJUNCTION, OPENS, CLOSES = 1, 2, 4, 8, 16


class Trie(NamedTuple):
    # State and symbol to state. Edges from the root and by ANY_WORDS are also laid out flat.
    edges: Table
    from_root: Ints
    after_skip: Ints
    # By state: the entry of the phrase that ends here, else -1.
    entry: Ints
    # By symbol.
    traits: Bytes


class Hits(NamedTuple):
    sentence: Ints
    # The words from `first` up to `last`.
    first: Ints
    last: Ints
    entry: Ints

    def later_words(self) -> np.ndarray:
        """The places of each hit's words but the first."""
        counts = self.last - self.first - 1
        return np.repeat(self.last - np.cumsum(counts), counts) + np.arange(counts.sum())


def make_trie(entries: Mapping[tuple[int, ...], int], traits: Bytes) -> Trie:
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
        from_root=look_up(table, np.arange(len(traits), dtype=np.uint64)),
        after_skip=look_up(table, states << np.uint64(32) | np.uint64(ANY_WORDS)),
        entry=entry_of_state,
        traits=traits,
    )


def match(trie: Trie, symbols: Ints, sentences: Sentences, openers: Ints | None = None) -> Hits:
    """From left to right, the longest phrase at each place.

    `openers` are the symbols, but UNKNOWN where no phrase may start.
    """
    openers = symbols if openers is None else openers
    room = np.empty((len(Hits._fields), len(symbols)), np.int32)
    # Each word of a sentence can leave a fork for each length of skip, and one for its trait.
    forks = np.empty(((MOST_SKIPPED + 2) * LONGEST_SENTENCE, 4), np.int64)
    count = _fill_hits(trie, symbols, openers, sentences.bounds, Hits(*room), forks)
    return Hits(*room[:, :count])


@uncounted
def _fill_hits(
    trie: Trie, symbols: Ints, openers: Ints, bounds: Ints, hits: Hits, forks: np.ndarray
) -> int:
    from_root, count = trie.from_root, 0
    for sentence in range(len(bounds) - 1):
        first, stop = np.int64(bounds[sentence]), np.int64(bounds[sentence + 1])
        while first < stop:
            last = first
            if from_root[u64(openers[u64(first)])]:
                last, entry = _longest(trie, symbols, first, stop, forks)
                if entry >= 0:
                    hits.sentence[count], hits.entry[count] = sentence, entry
                    hits.first[count], hits.last[count] = first, last
                    count += 1
            first = max(last, first + 1)
    return count


@inlined
def _longest(
    trie: Trie, symbols: Ints, first: int, stop: int, forks: np.ndarray
) -> tuple[int, int]:
    """Where the longest phrase from `first` ends, and its entry. Depth first."""
    (edge_keys, edge_states), from_root, after_skip, entries, traits = trie
    state, at = np.int64(from_root[u64(symbols[u64(first)])]), first + 1
    # A phrase that shares its end is cut at the conjunction. `resumed` marks a word passed over.
    last, entry, longest, cut, resumed, pending = first, -1, 0, 0, 0, 0
    while state:
        if entries[u64(state)] >= 0 and at != resumed:
            length = at if not cut else 1
            if length > longest:
                last, entry, longest = cut or at, entries[u64(state)], length
        if after_skip[u64(state)] and at != resumed:
            for resume in range(at, min(at + MOST_SKIPPED + 1, stop)):
                forks[pending, 0], forks[pending, 1] = after_skip[state], resume
                forks[pending, 2], forks[pending, 3] = cut, 0
                pending += 1
                if traits[symbols[resume]] & BARRIER:
                    break
        if at < stop and symbols[u64(at)] != UNKNOWN:
            trait = traits[u64(symbols[u64(at)])]
            resume = _past_insertion(symbols, traits, at, stop) if trait > BARRIER else 0
            if resume and not (cut and trait & CONJUNCTION):
                forks[pending, 0], forks[pending, 1] = state, resume
                forks[pending, 2], forks[pending, 3] = at if trait & CONJUNCTION else cut, resume
                pending += 1
            edge = u64(state << 32 | symbols[u64(at)])
            state, at = np.int64(edge_states[slot(edge_keys, edge)]), at + 1
        else:
            state = np.int64(0)
        if not state and pending:
            pending -= 1
            state, at = forks[pending, 0], forks[pending, 1]
            cut, resumed = forks[pending, 2], forks[pending, 3]
    return last, entry


@inlined
def _past_insertion(symbols: Ints, traits: Bytes, at: int, stop: int) -> int:
    """Where a phrase can go on after what is inserted at `at`, else 0."""
    trait = traits[symbols[at]]
    if trait & MODIFIER:
        return at + 1
    if trait & CONJUNCTION:
        return at + 2 if at + 2 < stop and not traits[symbols[at + 1]] & BARRIER else 0
    if trait & OPENS:
        for inside in range(at + 1, min(at + MOST_SKIPPED + 2, stop)):
            if traits[symbols[inside]] & CLOSES:
                return inside + 1
            if traits[symbols[inside]] & BARRIER:
                break
    return 0
