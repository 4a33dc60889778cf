"""Which notes of a block have a word, so that the others need not be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cohortml.text.mentions.table import Hashes, look_up, make_table
from cohortml.text.mentions.trie import Hits
from cohortml.text.mentions.words import NEW_LINE, Words, split_words, utf8

# A word and a note share 64 bits. Words that then look alike only have more notes read.
NOTE_BITS = 16
_SHIFT, _MIXER = np.uint64(NOTE_BITS), np.uint64(0x9E3779B97F4A7C15)
COVERED = pa.schema({"note": pa.uint16(), "word": pa.uint64()})


def across_lines(first: Hashes, second: Hashes) -> Hashes:
    """The key of two words with a line break between them, which the index holds as one more."""
    return first * _MIXER + second


def index_words(texts: pa.StringArray) -> pa.RecordBatch:
    """Each `word` in order, with its `notes`. Words are split as for finding mentions."""
    words = split_words(*utf8(texts))
    notes = np.repeat(np.arange(len(texts), dtype=np.uint16), np.diff(words.note_bounds))
    lines = np.flatnonzero(words.gap & NEW_LINE)
    keys = np.append(words.key, across_lines(words.key[lines - 1], words.key[lines]))
    pairs = _shortened(keys) << _SHIFT | np.append(notes, notes[lines])
    pairs.sort()
    pairs = pairs[_opens_run(pairs)]
    firsts = np.flatnonzero(_opens_run(keys := pairs >> _SHIFT))
    bounds = np.append(firsts, len(pairs)).astype(np.int32)
    lists = pa.ListArray.from_arrays(bounds, pairs.astype(np.uint16))
    return pa.record_batch({"word": keys[firsts], "notes": lists})


def covered_words(words: Words, terms: Hits) -> pa.RecordBatch:
    """Each `word` that a `note` has only within terms, as "defect" is in "septal defect".

    No suggested phrase can start with it there.
    """
    is_later = np.zeros(len(words.key), bool)
    is_later[later := terms.later_words()] = True
    keys = np.unique(words.key[later])
    numbers = look_up(make_table(dict(zip(keys.tolist(), count(1)))), words.key)
    at = np.flatnonzero(numbers > 0)
    notes = np.repeat(
        np.arange(len(words.note_bounds) - 1), np.diff(at.searchsorted(words.note_bounds))
    )
    pairs, is_later = notes * len(keys) + numbers[at] - 1, is_later[at]
    covered = pairs[is_later]
    notes, numbers = np.divmod(np.unique(covered[~np.isin(covered, pairs[~is_later])]), len(keys))
    return pa.record_batch({"note": notes, "word": keys[numbers]})


class Word(NamedTuple):
    key: int
    # Whether a suggested phrase starts with it, so that a note in which it is covered lacks it.
    opens: bool = False


@dataclass(frozen=True)
class Search:
    """For the notes that have all the words of one of these sets, each in any spelling."""

    sets: Sequence[Sequence[Word]]
    # From a word's key to those of its other spellings.
    spellings: Mapping[int, Sequence[int]]

    @cached_property
    def _wanted(self) -> tuple[list[Word], Hashes]:
        words = set(chain.from_iterable(self.sets))
        pairs = [
            (word, key) for word in words for key in (word.key, *self.spellings.get(word.key, ()))
        ]
        return [word for word, _ in pairs], np.array([key for _, key in pairs], np.uint64)

    def among(self, index: pa.RecordBatch, covered: pa.RecordBatch, notes: int) -> np.ndarray:
        """Whether each note is one."""
        (words, keys), known = self._wanted, np.asarray(index["word"])
        bounds, lists = np.asarray(index["notes"].offsets), np.asarray(index["notes"].values)
        rows, ends = (np.searchsorted(known, _shortened(keys), side) for side in ("left", "right"))
        # Sets of notes, as the bits of an integer.
        having: dict[Word, int] = {}
        for at in np.flatnonzero(rows < ends):
            own = np.zeros(notes, bool)
            own[lists[bounds[rows[at]] : bounds[ends[at]]]] = True
            if words[at].opens:
                own[np.asarray(covered["note"])[np.asarray(covered["word"]) == keys[at]]] = False
            having[words[at]] = having.get(words[at], 0) | int.from_bytes(np.packbits(own).data)
        size, found = (notes + 7) // 8, 0
        every = (1 << 8 * size) - 1
        for own_words in self.sets:
            both = every
            for word in own_words:
                both &= having.get(word, 0)
            found |= both
        return np.unpackbits(np.frombuffer(found.to_bytes(size), np.uint8), count=notes).view(bool)


def _shortened(keys: Hashes) -> Hashes:
    return keys * _MIXER >> _SHIFT


def _opens_run(ordered: Hashes) -> np.ndarray:
    opens = np.ones(len(ordered), bool)
    opens[1:] = ordered[1:] != ordered[:-1]
    return opens
