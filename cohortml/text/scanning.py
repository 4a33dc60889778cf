"""Finds the words in UTF-8 bytes, exactly as `re.findall(r"\\w+", text.lower())` does."""

import re
import sys
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy import uint64 as u64  # unsigned indices spare numba its check for negative ones

from cohortml.text.compiled import compiled

DOTTED_CAPITAL_I = 0x130  # lowers to "i" and a combining dot, which ends the word
CAPITAL_SIGMA = 0x3A3  # lowers to one of two letters, depending on its neighbours
PADDING = 24  # so that 16 bytes can be read from the start of any word


class Scan(NamedTuple):
    """Lower-cased text, each word's (start, stop) in it, and the words seen by each note's end."""

    text: np.ndarray
    spans: np.ndarray
    note_ends: np.ndarray


def scan(notes: pa.LargeStringArray) -> Scan:
    """Locate the words of notes that hold no nulls."""
    offsets = byte_offsets(notes)
    size = int(offsets[-1] - offsets[0]) + len(notes)
    text = np.empty(size * 3 // 2 + PADDING, np.uint8)  # a few letters grow from 2 bytes to 3
    edges = np.empty(size + 2, np.int64)
    note_ends = np.empty(len(notes), np.int64)
    data = np.frombuffer(memoryview(notes.buffers()[2]).toreadonly(), np.uint8)
    if not _scan(data, offsets, _lower_case(), text, edges, note_ends):
        return scan(pa.array([note.lower() for note in notes.to_pylist()], pa.large_string()))
    return Scan(text, edges[: 2 * note_ends[-1]].reshape(-1, 2), note_ends)


def byte_offsets(notes: pa.LargeStringArray) -> np.ndarray:
    """Where each note starts in the array's buffer, and where the last one ends."""
    buffer = memoryview(notes.buffers()[1]).toreadonly()
    return np.frombuffer(buffer, np.int64, len(notes) + 1, 8 * notes.offset)


@cache
def _lower_case() -> np.ndarray:
    """For each code point, its lower case if that is a word character, else 0."""
    points = np.arange(sys.maxunicode + 1, dtype="<u4")
    points[0xD800:0xE000] = 0  # surrogates cannot be encoded
    points[DOTTED_CAPITAL_I] = ord("i")
    lowered = points.tobytes().decode("utf-32-le").lower()
    words_only = re.sub(r"\W+", lambda gap: "\0" * len(gap[0]), lowered)
    return np.frombuffer(words_only.encode("utf-32-le"), "<u4")


@compiled
def _scan(
    data: np.ndarray,
    offsets: np.ndarray,
    lower_case: np.ndarray,
    text: np.ndarray,
    edges: np.ndarray,
    note_ends: np.ndarray,
) -> bool:
    """Fill the last three arrays. Gives up at a capital sigma, which only Python lowers rightly."""
    one = u64(1)
    written = found = u64(0)
    for note in range(len(note_ends)):
        at, stop = u64(offsets[note]), u64(offsets[note + 1])
        in_word = False
        while at < stop:
            # An edge is always written and only sometimes kept: a branch here would be
            # mispredicted twice a word.
            edges[found] = written
            if data[at] < 0x80:
                letter = lower_case[data[at]]
                text[written] = letter
                found += u64((letter != 0) != in_word)
                in_word = letter != 0
                at += one
                written += one
                continue
            point, width = _decode(data, at, stop)
            if point == CAPITAL_SIGMA:
                return False
            letter = lower_case[point]
            found += u64((letter != 0) != in_word)
            in_word = letter != 0
            at += u64(width)
            written += u64(_encode(letter, text, written))
            if point == DOTTED_CAPITAL_I:
                edges[found] = written
                found += one
                in_word = False
        edges[found] = written
        found += u64(in_word)
        note_ends[note] = found >> one
    return True


@compiled
def _decode(data: np.ndarray, at: np.uint64, stop: np.uint64) -> tuple[Any, Any]:
    """A multi-byte character and its width. A broken one is a single byte that is no letter."""
    lead = np.int64(data[at])
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0xC2 or at + u64(width) > stop:
        return 0, 1
    point = lead & (0xFF >> (width + 1))
    for step in range(1, width):
        byte = np.int64(data[at + u64(step)])
        if byte >> 6 != 2:
            return 0, 1
        point = point << 6 | byte & 0x3F
    return (point if point <= sys.maxunicode else 0), width


@compiled
def _encode(letter: int, text: np.ndarray, at: np.uint64) -> int:
    """Write a character as UTF-8 and return its width."""
    width = 1 + (letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000)
    text[at] = (0, 0xC0, 0xE0, 0xF0)[width - 1] | letter >> 6 * (width - 1)
    for step in range(1, width):
        text[at + u64(step)] = 0x80 | (letter >> 6 * (width - 1 - step)) & 0x3F
    return width
