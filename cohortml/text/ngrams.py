"""Chooses and counts n-grams exactly, without ever listing all of a corpus's n-grams."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, repeat
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from cohortml.text import counting
from cohortml.text.tokens import Tokens

WORDS_PER_THREAD = 200_000  # fewer are done before a thread has started
ROWS_PER_PAIR = 16  # a sparse table rarely collides, so its look-ups are predictable


@dataclass(frozen=True, repr=False)
class Vocabulary:
    """N-grams, each its words joined by spaces. A term's position is its column."""

    terms: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.terms)

    @classmethod
    def select(
        cls, tokens: Tokens, *, top: int | None = None, min_count: int = 1, longest: int = 4
    ) -> Self:
        """The `top` commonest n-grams that occur `min_count` times or more, in alphabetical order.

        Ties go to the shorter n-gram, then by alphabet. An n-gram therefore ranks below both of
        its parts, and only extensions of n-grams that are still chosen need counting.
        """
        chosen: dict[str, int] = {}
        for length in range(1, longest + 1):
            if length == 1:
                counts, spell = _words(tokens)
            else:
                counts, spell = _extensions(tokens, _Nodes(chosen), length)
            cut = _cut(np.append(counts, list(chosen.values())), top)
            rows = np.flatnonzero(counts >= max(cut, min_count, 1))
            chosen = commonest(
                chosen | dict(zip(spell(rows), counts[rows].tolist(), strict=True)), top
            )
        return cls(tuple(sorted(chosen)))

    def count(self, tokens: Tokens) -> sparse.csr_array:
        """Documents by terms, as 32-bit counts. The tokens may come from any corpus."""
        nodes = self._nodes
        parts = _in_threads(
            counting.count_nodes,
            tokens,
            nodes.of_words(tokens.words),
            nodes.pairs,
            nodes.longest,
            nodes.columns,
        )
        blocks = []
        for values, columns, row_ends in parts:
            # scikit-learn's linear models refuse 64-bit indices
            row_ends = row_ends.astype(sparse.get_index_dtype(maxval=len(values)))
            shape = (len(row_ends) - 1, len(self))
            blocks.append(sparse.csr_array((values, columns, row_ends), shape))
        return sparse.vstack(blocks, format="csr")

    def columns(self, terms: Iterable[str]) -> np.ndarray:
        """The columns of some of the terms."""
        return self._nodes.columns[[self._nodes.numbers[term] for term in terms]]

    def to_state(self) -> dict[str, Any]:
        return {"terms": list(self.terms)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(tuple(state["terms"]))

    @cached_property
    def _nodes(self) -> "_Nodes":
        return _Nodes(self.terms)


def commonest(counts: dict[str, int], top: int | None) -> dict[str, int]:
    """The `top` highest counts; of equals, the shorter n-gram, then the first by alphabet."""
    if top is None or len(counts) <= top:
        return counts
    ranked = sorted((-count, term.count(" "), term) for term, count in counts.items())
    return {term: -count for count, _, term in ranked[:top]}


class _Nodes:
    """Terms and all their parts, numbered and paired as the counting loops need them."""

    def __init__(self, terms: Iterable[str]) -> None:
        self.numbers = {"": 0}
        self._pairs: list[tuple[int, int, int]] = []
        wanted = [self._number(term) for term in terms]
        self.columns = np.full(len(self.numbers), -1, np.int32)
        self.columns[wanted] = np.arange(len(wanted))
        self.longest = 1 + max(term.count(" ") for term in self.numbers)
        firsts, lasts, wholes = np.array(self._pairs, np.uint64).reshape(-1, 3).T.copy()
        keys = counting.pair_keys(firsts, lasts)
        self.pairs = counting.pair_table(keys, wholes, ROWS_PER_PAIR * len(keys))

    def of_words(self, words: list[str]) -> np.ndarray:
        return np.fromiter(map(self.numbers.get, words, repeat(0)), np.uint32, len(words))

    def _number(self, term: str) -> int:
        if term not in self.numbers:
            self.numbers[term] = whole = len(self.numbers)
            if " " in term:
                first, last = term.rpartition(" ")[0], term.partition(" ")[2]
                self._pairs.append((self._number(first), self._number(last), whole))
        return self.numbers[term]


# Counts, and a function that spells some of them: most never need to become strings.
Candidates = tuple[np.ndarray, Callable[[np.ndarray], list[str]]]


def _words(tokens: Tokens) -> Candidates:
    counts = np.sum(_in_threads(counting.count_words, tokens, len(tokens.words)), axis=0)
    return counts, lambda rows: [tokens.words[row] for row in rows.tolist()]


def _extensions(tokens: Tokens, nodes: _Nodes, length: int) -> Candidates:
    word_nodes, terms = nodes.of_words(tokens.words), list(nodes.numbers)
    tallies = _in_threads(counting.count_extensions, tokens, word_nodes, nodes.pairs, length)
    found = np.concatenate([tally[tally[:, 0] > counting.NO_PAIR] for tally in tallies])
    keys, counts = found.T.copy()
    if len(tallies) > 1:
        keys, counts = counting.pair_table(keys, counts, 2 * len(keys)).T

    def spell(rows: np.ndarray) -> list[str]:
        pairs = zip(*counting.pair_nodes(keys[rows]), strict=True)
        return [f"{terms[first]} {terms[last].rpartition(' ')[2]}" for first, last in pairs]

    return counts.astype(np.int64), spell


def _cut(counts: np.ndarray, top: int | None) -> int:
    """The least count that can be among the top."""
    return 0 if top is None or len(counts) <= top else int(np.sort(counts)[-top])


def _in_threads(loop: Callable[..., Any], tokens: Tokens, *arguments: Any) -> list[Any]:
    """Run a counting loop on runs of documents with equal shares of the words."""
    words = int(tokens.lengths.sum())
    # Arrow's count obeys OMP_NUM_THREADS, which Spark sets to a task's share of its machine.
    threads = min(pa.cpu_count(), words // WORDS_PER_THREAD)
    if threads <= 1:
        return [loop(tokens.ids, tokens.starts, tokens.stops, *arguments)]
    cuts = np.searchsorted(np.cumsum(tokens.lengths), np.arange(1, threads) * words // threads)
    runs = [tokens.take(slice(*ends)) for ends in pairwise([0, *cuts, len(tokens)])]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda run: loop(run.ids, run.starts, run.stops, *arguments), runs))
