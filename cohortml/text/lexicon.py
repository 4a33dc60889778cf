"""Gives each distinct word a number, without making a Python string of every occurrence.

A word's key is its first 16 bytes as two integers, so that comparing words is comparing numbers.
A longer word is a chain: the key of each further link is the number of the word so far and the
next 8 bytes.
"""

import numpy as np
from numpy import uint64 as u64

from cohortml.text.compiled import compiled
from cohortml.text.scanning import Scan

LINK = 0xFF  # the first byte of a link's key; UTF-8 never holds it
SLOTS_PER_WORD = 4
FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


class Lexicon:
    """The words met so far, numbered in order of appearance."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._keys = np.zeros((1 << 14, 2), np.uint64)
        self._slots = _index(self._keys, 0)

    def number(self, scan: Scan) -> np.ndarray:
        """The number of each word in the scan."""
        numbers = np.empty(len(scan.spans), np.int32)
        eights = np.ndarray(len(scan.text) - 7, "<u8", scan.text, strides=(1,))
        done, size = 0, len(self.words)
        while True:
            added, size = _number(
                eights, scan.spans[done:], self._slots, self._keys, size, numbers[done:]
            )
            done += added
            if done == len(numbers):
                break
            self._keys = np.concatenate([self._keys, np.zeros_like(self._keys)])
            self._slots = _index(self._keys, size)
        self._spell(self._keys[len(self.words) : size])
        return numbers

    def _spell(self, keys: np.ndarray) -> None:
        links = np.flatnonzero(keys[:, 0] & u64(0xFF) == LINK)
        own, first = keys.copy(), len(self.words)
        own[links] = keys[links][:, ::-1] * np.array([1, 0], u64)
        # At once, as no word holds a space. Part of a chain may end inside a character.
        spelt = b" ".join(own.view("S16").ravel().tolist()).decode(errors="surrogateescape")
        self.words += spelt.split(" ")[: len(keys)]
        for at, before in zip(first + links, keys[links, 0] >> u64(8), strict=True):
            whole = (self.words[before] + self.words[at]).encode(errors="surrogateescape")
            self.words[at] = whole.decode(errors="surrogateescape")


@compiled
def _find(slots: np.ndarray, keys: np.ndarray, head: np.uint64, tail: np.uint64) -> np.uint64:
    """The slot that holds the key, or the empty one where it belongs."""
    mask = u64(len(slots) - 1)
    mixed = head * u64(0x9E3779B97F4A7C15) + tail * u64(0xC2B2AE3D27D4EB4F)
    slot = ((mixed ^ mixed >> u64(32)) * u64(0xD6E8FEB86659FD93) >> u64(32)) & mask
    while slots[slot] >= 0:
        word = u64(slots[slot])
        if (keys[word, 0] ^ head) | (keys[word, 1] ^ tail) == 0:
            break
        slot = (slot + u64(1)) & mask
    return slot


@compiled
def _index(keys: np.ndarray, size: int) -> np.ndarray:
    slots = np.full(SLOTS_PER_WORD * len(keys), -1, np.int32)
    for word in range(size):
        slots[_find(slots, keys, keys[word, 0], keys[word, 1])] = word
    return slots


@compiled
def _number(
    eights: np.ndarray,
    spans: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    size: int,
    numbers: np.ndarray,
) -> tuple[int, int]:
    """Number words until done or out of room. Returns how many, and the lexicon's new size."""
    for index in range(len(spans)):
        at, stop = spans[index, 0], spans[index, 1]
        head = eights[u64(at)] & FIRST_BYTES[u64(min(stop - at, 8))]
        while True:
            at += 8
            tail = eights[u64(at)] & FIRST_BYTES[u64(min(max(stop - at, 0), 8))]
            slot = _find(slots, keys, head, tail)
            if slots[slot] < 0:
                if size == len(keys):
                    return index, size
                slots[slot] = size
                keys[size, 0], keys[size, 1] = head, tail
                size += 1
            if stop - at <= 8:
                break
            head = u64(slots[slot]) << u64(8) | u64(LINK)
        numbers[index] = slots[slot]
    return len(spans), size
