"""Notes as words, punctuation marks and sentences, each with its place in the text.

`cohortml.text.tokens` is for counting. Scope needs what it drops: offsets, marks and lines.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import uint64 as u64  # unsigned indices spare numba its check for negative ones
from numpy.typing import NDArray

from cohortml.text.compiled import compiled

Ints = NDArray[np.int32]
Hashes = NDArray[np.uint64]
Bytes = NDArray[np.uint8]

# What lies between a word and the one before, as bits.
SPACE, PERIOD, NEW_LINE, BLANK_LINE, INDENT = 1, 2, 4, 8, 16
# What a word does to a sentence boundary, as bits.
ABBREVIATION, UNFINISHED, ANSWER = 1, 2, 4
# How a sentence opens.
SAME_LINE, LIST_ITEM, LINE, PARAGRAPH = range(4)

MARKS = ",:;()?/+[]=-"
COMMA, COLON, QUESTION_MARK, DASH = (np.uint64(ord(mark)) for mark in ",:?-")
LONGEST_SENTENCE = 200
# Lines shorter than these were ended by their writer, not wrapped at a margin.
WRAPPED_BEFORE_LOWER_CASE, WRAPPED_BEFORE_CAPITALS = 35, 60

_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
# A byte of a word in lower case, else 0. 0xC2 and 0xE2 open Latin-1's and Unicode's punctuation.
_LETTER = np.array(
    [ord(chr(b).lower()) * chr(b).isalnum() for b in range(128)]
    + [b * (b not in (0xC2, 0xE2)) for b in range(128, 256)],
    np.uint8,
)
_IS_MARK = np.array([chr(b) in MARKS for b in range(256)])


class Words(NamedTuple):
    # A word's hash, or a mark's ASCII code.
    key: Hashes
    start: Ints
    end: Ints
    gap: Bytes
    # Note i has the words from note_bounds[i] up to note_bounds[i + 1].
    note_bounds: Ints


class Sentences(NamedTuple):
    # Sentence i has the words from bounds[i] up to bounds[i + 1].
    bounds: Ints
    note: Ints
    opening: Bytes
    # Equal for sentences of the same words, however they are wrapped or capitalised.
    fingerprint: Hashes


def utf8(texts: pa.StringArray) -> tuple[Bytes, Ints]:
    """The bytes of all texts, and where each one starts. A null is an empty text."""
    texts = texts.fill_null("")
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


@compiled
def mix(state: np.uint64, value: np.integer) -> np.uint64:
    return (state ^ np.uint64(value)) * _FNV_PRIME


@compiled
def _is_digit(byte: int) -> bool:
    return 48 <= byte <= 57


@compiled
def _joining_bytes(data: Bytes, at: int, stop: int) -> int:
    """The length of an apostrophe or decimal point at `at` that the word goes on after."""
    byte = data[at]
    if byte == 39 and at + 1 < stop and _LETTER[data[at + 1]]:
        return 1
    if byte == 46 and at + 1 < stop and _is_digit(data[at - 1]) and _is_digit(data[at + 1]):
        return 1
    curly = byte == 0xE2 and at + 3 < stop and data[at + 1] == 0x80 and data[at + 2] == 0x99
    return 3 if curly and _LETTER[data[at + 3]] else 0


@compiled
def _mark(data: Bytes, at: int, stop: int, gap: int) -> int:
    """The mark at `at`, else 0. Dashes and bullets all count as `-`; a hyphen is nothing."""
    byte = data[at]
    if byte == 45:
        return 0 if gap == 0 and at + 1 < stop and _LETTER[data[at + 1]] else 45
    if byte == 0xE2:
        return 45 if data[at + 1] == 0x80 and data[at + 2] in (0x93, 0x94, 0xA2) else 0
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
                key = _FNV_START
                while at < stop:
                    byte = data[at]
                    if _LETTER[byte]:
                        key = mix(key, _LETTER[byte])
                        at += u64(1)
                        continue
                    joining = (
                        0 if byte == 32 else _joining_bytes(data, np.int64(at), np.int64(stop))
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


@compiled
def has_colon(keys: Hashes, first: int, stop: int) -> bool:
    found = False
    for at in range(first, min(stop, len(keys))):
        found |= keys[at] == COLON
    return found


@compiled
def _is_wrapped(data: Bytes, words: Words, habits: Bytes, at: int, width: int) -> bool:
    """Whether the line before word `at` was cut by a margin, in mid-sentence."""
    key, start = words.key, words.start[at]
    if has_colon(key, at + 1, at + 3) or key[at] == DASH or key[at - 1] == COLON:
        return False
    if habits[at - 1] & UNFINISHED or key[at - 1] == COMMA:
        return True
    if data[start] >= 97:
        return width >= WRAPPED_BEFORE_LOWER_CASE or habits[at] & UNFINISHED > 0
    in_capitals = words.end[at] - start > 1 and 65 <= data[start + 1] <= 90
    return in_capitals and width >= WRAPPED_BEFORE_CAPITALS and not words.gap[at] & INDENT


@compiled
def split_sentences(data: Bytes, words: Words, habits: Bytes) -> Sentences:
    key, start, end, gaps, note_bounds = words
    bounds, notes = np.empty(len(key) + 1, np.int32), np.empty(len(key), np.int32)
    openings, fingerprints = np.empty(len(key), np.uint8), np.empty(len(key), np.uint64)
    count = first = line_start = 0
    for note in range(len(note_bounds) - 1):
        for at in range(note_bounds[note], note_bounds[note + 1]):
            gap = gaps[at]
            if gap & BLANK_LINE or at - first >= LONGEST_SENTENCE:
                opens = True
            elif gap & PERIOD and (gap != PERIOD or 65 <= data[start[at]] <= 90):
                is_numbering = at == first + 1 and _is_digit(data[start[first]])
                opens = not (habits[at - 1] & ABBREVIATION or is_numbering) or gap & NEW_LINE > 0
            elif gap & NEW_LINE:
                opens = not _is_wrapped(data, words, habits, at, end[at - 1] - line_start)
            else:
                asked = key[at - 1] == QUESTION_MARK and gaps[at - 1] == 0 and gap != 0
                opens = asked and not habits[at] & ANSWER
            if gap & NEW_LINE:
                line_start = start[at]
            if opens:
                if gap & BLANK_LINE:
                    openings[count] = PARAGRAPH
                elif not gap & NEW_LINE:
                    openings[count] = SAME_LINE
                elif gap & INDENT or key[at] == DASH or _is_digit(data[start[at]]):
                    openings[count] = LIST_ITEM
                else:
                    openings[count] = LINE
                first = at
                bounds[count], notes[count], fingerprints[count] = at, note, _FNV_START
                count += 1
            fingerprints[count - 1] = mix(fingerprints[count - 1], key[at])
    bounds[count] = len(key)
    return Sentences(bounds[: count + 1], notes[:count], openings[:count], fingerprints[:count])
