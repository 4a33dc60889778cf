"""Notes as arrays of word numbers, made once and shared by every fold and level."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa

from cohortml.text.compiled import compiled
from cohortml.text.lexicon import Lexicon
from cohortml.text.scanning import byte_offsets, scan

PIECE_BYTES = 1 << 19  # small enough to stay in the processor's cache between passes


@dataclass(frozen=True, eq=False, repr=False)
class Tokens:
    """Documents as word numbers: document i is `ids[starts[i]:stops[i]]`, spelt by `words`."""

    words: list[str]
    ids: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    def take(self, rows: np.ndarray | slice) -> Self:
        """Some of the documents. No words are copied."""
        return replace(self, starts=self.starts[rows], stops=self.stops[rows])


@dataclass(frozen=True)
class Tokenizer:
    """Splits text as scikit-learn's vectorizers do: lower case, runs of two or more `\\w`."""

    stop_words: frozenset[str] = frozenset()
    single_characters: bool = False

    def __call__(self, batches: pa.Array | pa.ChunkedArray | Iterable[pa.Array]) -> Tokens:
        """Tokenise an array, or a stream of them without holding more than one.

        An element is a document: a string, or a list of notes read as if joined by line breaks.
        A null is empty.
        """
        if isinstance(batches, pa.Array | pa.ChunkedArray):
            batches = pa.chunked_array([batches]).chunks
        lexicon, kept, ids = Lexicon(), bytearray(), np.empty(0, np.int32)
        size, bounds = 0, [np.zeros(1, np.int64)]
        for batch in batches:
            notes, last_notes = _notes(batch)
            note_bounds = [np.array([size])]
            for piece in _pieces(notes):
                found = scan(piece)
                numbers = lexicon.number(found)
                kept.extend(self._kept(lexicon.words[len(kept) :]))
                if size + len(numbers) > len(ids):
                    # In place: a copy would briefly double the job's largest allocation.
                    ids.resize(size + size // 16 + len(numbers), refcheck=False)
                ends = _append(numbers, found.note_ends, np.frombuffer(kept, np.uint8), ids, size)
                note_bounds.append(ends)
                size = int(ends[-1])
            bounds.append(np.concatenate(note_bounds)[last_notes])
        ids.resize(size, refcheck=False)
        edges = np.concatenate(bounds)
        return Tokens(lexicon.words, ids, edges[:-1], edges[1:])

    def _kept(self, words: list[str]) -> list[bool]:
        shortest, stop_words = 1 if self.single_characters else 2, self.stop_words
        return [len(word) >= shortest and word not in stop_words for word in words]

    def to_state(self) -> dict[str, Any]:
        return {"stop_words": sorted(self.stop_words), "single_characters": self.single_characters}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(frozenset(state["stop_words"]), state["single_characters"])


def _notes(documents: pa.Array) -> tuple[pa.LargeStringArray, np.ndarray]:
    """The documents' notes, and how many have passed by the end of each document."""
    if isinstance(documents, pa.ListArray | pa.LargeListArray):
        notes, counts = documents.flatten(), documents.value_lengths().fill_null(0).to_numpy()
    else:
        notes, counts = documents, np.ones(len(documents), np.int64)
    notes = notes.cast(pa.large_string())
    return notes.fill_null("") if notes.null_count else notes, np.cumsum(counts)


def _pieces(notes: pa.LargeStringArray) -> Iterator[pa.LargeStringArray]:
    if len(notes):
        _, firsts = np.unique(byte_offsets(notes)[:-1] // PIECE_BYTES, return_index=True)
        for first, stop in pairwise([*firsts.tolist(), len(notes)]):
            yield notes[first:stop]


@compiled
def _append(
    numbers: np.ndarray, note_ends: np.ndarray, kept: np.ndarray, ids: np.ndarray, size: int
) -> np.ndarray:
    """Write the kept words from `ids[size]` on, and return where each note ends."""
    ends = np.empty_like(note_ends)
    start = 0
    for note, stop in enumerate(note_ends):
        for word in numbers[start:stop]:
            ids[np.uint64(size)] = word
            size += kept[np.uint32(word)]
        ends[note], start = size, stop
    return ends
