"""Notes as words and punctuation marks, each with its place in the text.

`cohortml.text.tokens` is for counting. Scope needs what it drops: offsets, marks and lines.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import uint64 as u64  # unsigned indices spare numba its check for negative ones

from cohortml.text.compiled import compiled, inlined
from cohortml.text.mentions.table import Bytes, Hashes, Ints

# What lies between a word and the one before, as bits.
SPACE, PERIOD, NEW_LINE, BLANK_LINE, INDENT = 1, 2, 4, 8, 16

MARKS = ",:;()?/+[]=-%"
COMMA, COLON, QUESTION_MARK, DASH = (np.uint64(ord(mark)) for mark in ",:?-")

FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
# A byte of a word in lower case, else 0. 0xC2 and 0xE2 open Latin-1's and Unicode's punctuation.
_LETTER = np.array(
    [ord(chr(b).lower()) * chr(b).isalnum() for b in range(128)]
    + [b * (b not in (0xC2, 0xE2)) for b in range(128, 256)],
    np.uint8,
)
# Unicode's dashes, bullets and check boxes, by their last two bytes. Each kind is one mark.
_GLYPHS = np.zeros((64, 64), np.uint8)
for _glyphs, _key in [("–—•‣▪◦●", ord("-")), ("☐□◻▢❏❐❑❒⬜", 1), ("☒☑⊠✓✔✅■◼", 2)]:
    for _glyph in _glyphs:
        _GLYPHS[divmod(ord(_glyph) - 0x2000, 64)] = _key
_IS_MARK = np.array([chr(b) in MARKS for b in range(256)])


class Words(NamedTuple):
    # A word's hash, or a mark's ASCII code.
    key: Hashes
    start: Ints
    end: Ints
    gap: Bytes
    # Note i has the words from note_bounds[i] up to note_bounds[i + 1].
    note_bounds: Ints


def utf8(texts: pa.StringArray) -> tuple[Bytes, Ints]:
    """The bytes of all texts, and where each one starts. A null is an empty text."""
    texts = texts.fill_null("")
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    # Always read-only, since numba compiles once more for an array that is not.
    view = np.frombuffer(memoryview(data).toreadonly(), np.uint8)
    return view[bounds[0] : bounds[-1]], bounds - bounds[0]


@compiled
def mix(state: np.uint64, value: np.integer) -> np.uint64:
    return (state ^ np.uint64(value)) * _FNV_PRIME


@compiled
def is_digit(byte: int) -> bool:
    return 48 <= byte <= 57


@compiled
def _is_initial(data: Bytes, start: int, at: int, stop: int) -> bool:
    stands_alone = (at == start or not _LETTER[data[at - 1]]) and (
        at + 1 == stop or not _LETTER[data[at + 1]]
    )
    return bool(65 <= data[at] <= 90 and stands_alone)


@inlined
def _joining_bytes(data: Bytes, start: int, at: int, stop: int) -> int:
    """The length of an apostrophe or a point at `at`, if the word from `start` goes on."""
    byte = data[at]
    if byte == 39 and at + 1 < stop and _LETTER[data[at + 1]]:
        return 1
    if byte == 46 and at + 1 < stop and is_digit(data[at - 1]) and is_digit(data[at + 1]):
        return 1
    if byte == 46 and at + 1 < stop and _is_initial(data, start, at - 1, stop):
        # "A.S.D." is one word, whose last stop ends no sentence if a small letter follows.
        goes_on = at + 2 < stop and data[at + 1] == 32 and data[at + 2] >= 97
        return (
            1
            if _is_initial(data, start, at + 1, stop)
            or (goes_on and at > start + 1 and data[at - 2] == 46)
            else 0
        )
    curly = byte == 0xE2 and at + 3 < stop and data[at + 1] == 0x80 and data[at + 2] == 0x99
    return 3 if curly and _LETTER[data[at + 3]] else 0


@inlined
def _mark(data: Bytes, at: int, stop: int, gap: int) -> int:
    """The mark at `at`, else 0. Dashes and bullets all count as `-`; a hyphen is nothing."""
    byte = data[at]
    if byte == 45:
        return 0 if gap == 0 and at + 1 < stop and _LETTER[data[at + 1]] else 45
    if byte == 0xE2:
        return int(_GLYPHS[data[at + 1] & 63, data[at + 2] & 63])
    if byte == 42 or (byte == 0xC2 and data[at + 1] == 0xB7):
        return 45 if gap & NEW_LINE else 0
    return byte if _IS_MARK[byte] else 0


def split_words(data: Bytes, bounds: Ints) -> Words:
    key, gap = np.empty(len(data), np.uint64), np.empty(len(data), np.uint8)
    start, end = np.empty((2, len(data)), np.int32)
    note_bounds = np.zeros_like(bounds)
    count = _fill_words(data, bounds, Words(key, start, end, gap, note_bounds))
    return Words(key[:count], start[:count], end[:count], gap[:count], note_bounds)


@compiled
def _fill_words(data: Bytes, bounds: Ints, words: Words) -> int:
    keys, starts, ends, gaps, note_bounds = words
    count = u64(0)
    for note in range(len(bounds) - 1):
        at, stop, gap = u64(bounds[note]), u64(bounds[note + 1]), NEW_LINE | BLANK_LINE
        while at < stop:
            start, byte = at, data[at]
            if _LETTER[byte]:
                key = FNV_START
                while at < stop:
                    byte = data[at]
                    if _LETTER[byte]:
                        key = mix(key, _LETTER[byte])
                        at += u64(1)
                        continue
                    joining = (
                        0
                        if byte == 32
                        else _joining_bytes(data, np.int64(start), np.int64(at), np.int64(stop))
                    )
                    if not joining:
                        break
                    at += u64(joining)
            else:
                at += u64(1 if byte < 0xC2 else 2 if byte == 0xC2 else 3)
                key = u64(_mark(data, np.int64(start), np.int64(stop), gap))
            if key:
                keys[count], starts[count], ends[count], gaps[count] = key, start, at, gap
                count += u64(1)
                gap = SPACE if at < stop and data[at] == 32 else 0
                at += u64(gap)
            elif byte == 10 or (byte == 13 and (at == stop or data[at] != 10)):
                gap = gap & ~INDENT | (BLANK_LINE if gap & NEW_LINE else NEW_LINE)
            elif byte == 46 or byte == 33:
                gap |= PERIOD
            elif byte != 45 and byte != 13:
                gap |= INDENT if gap & NEW_LINE else SPACE
        note_bounds[note + 1] = count
    return int(count)


def keys_of(chunks: Sequence[str]) -> list[list[int]]:
    """The keys of each chunk's words, split exactly as notes will be."""
    split = split_words(*utf8(pa.array(chunks, pa.string())))
    keys = split.key.tolist()
    return [keys[first:last] for first, last in pairwise(split.note_bounds.tolist())]
