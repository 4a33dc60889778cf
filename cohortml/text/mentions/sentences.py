"""Where sentences end, in prose that is wrapped at a margin and in lists that have no stops."""

from typing import NamedTuple

import numpy as np

from cohortml.text.compiled import compiled, inlined
from cohortml.text.mentions.table import Bytes, Hashes, Ints, Table, value_of
from cohortml.text.mentions.words import (
    BLANK_LINE,
    COLON,
    COMMA,
    DASH,
    FNV_START,
    INDENT,
    NEW_LINE,
    PERIOD,
    QUESTION_MARK,
    Words,
    is_digit,
    mix,
)

# What a word does to a sentence boundary, as bits; grammar.toml explains them. The table of these
# habits also holds each pair of words that follow one another in a term.
ABBREVIATION, UNFINISHED, DANGLING, ANSWER = 1, 2, 4, 8
# How a sentence opens.
SAME_LINE, LIST_ITEM, LINE, PARAGRAPH = range(4)
LONGEST_SENTENCE = 200
# Lines shorter than these were ended by their writer, not wrapped at a margin.
WRAPPED_BEFORE_LOWER_CASE, WRAPPED_BEFORE_CAPITALS = 35, 60


class Sentences(NamedTuple):
    # Sentence i has the words from bounds[i] up to bounds[i + 1].
    bounds: Ints
    note: Ints
    opening: Bytes
    # Equal for sentences of the same words, however they are wrapped or capitalised.
    fingerprint: Hashes


@inlined
def has_colon(keys: Hashes, first: int, stop: int) -> bool:
    found = False
    for at in range(first, min(stop, len(keys))):
        found |= keys[at] == COLON
    return found


@compiled
def pair_key(first: np.uint64, second: np.uint64) -> np.uint64:
    return mix(mix(FNV_START, first), second)


@compiled
def _is_wrapped(data: Bytes, words: Words, habits: Table, at: int, width: int) -> bool:
    """Whether the line before word `at` was cut by a margin, in mid-sentence."""
    key, start = words.key, words.start[at]
    # A label's colon is on its own line, and in its own note.
    label_end = at + 1
    while label_end < min(at + 3, len(key)) and not words.gap[label_end] & (NEW_LINE | PERIOD):
        label_end += 1
    if has_colon(key, at + 1, label_end) or key[at] == DASH or key[at - 1] == COLON:
        return False
    ending = value_of(habits, key[at - 1])
    if ending & UNFINISHED or key[at - 1] == COMMA:
        return True
    if value_of(habits, pair_key(key[at - 1], key[at])):
        return True
    # "There is no" goes on, but a form's "Murmur: no" does not.
    follows_word = ending & DANGLING and not words.gap[at - 1] & NEW_LINE
    if follows_word and value_of(habits, key[at - 2]) & (UNFINISHED | DANGLING):
        return True
    if data[start] >= 97:
        return width >= WRAPPED_BEFORE_LOWER_CASE or value_of(habits, key[at]) & UNFINISHED > 0
    in_capitals = words.end[at] - start > 1 and 65 <= data[start + 1] <= 90
    return in_capitals and width >= WRAPPED_BEFORE_CAPITALS and not words.gap[at] & INDENT


@compiled
def split_sentences(data: Bytes, words: Words, habits: Table) -> Sentences:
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
                is_numbering = at == first + 1 and is_digit(data[start[first]])
                is_abbreviated = value_of(habits, key[at - 1]) & ABBREVIATION
                opens = not (is_abbreviated or is_numbering) or gap & NEW_LINE > 0
            elif gap & NEW_LINE:
                opens = not _is_wrapped(data, words, habits, at, end[at - 1] - line_start)
            else:
                asked = key[at - 1] == QUESTION_MARK and gaps[at - 1] == 0 and gap != 0
                is_query = key[at - 2] == QUESTION_MARK and gaps[at - 2] != 0
                opens = asked and not is_query and not value_of(habits, key[at]) & ANSWER
            if gap & NEW_LINE:
                line_start = start[at]
            if opens:
                if gap & BLANK_LINE:
                    openings[count] = PARAGRAPH
                elif not gap & NEW_LINE:
                    openings[count] = SAME_LINE
                elif gap & INDENT or key[at] == DASH or is_digit(data[start[at]]):
                    openings[count] = LIST_ITEM
                else:
                    openings[count] = LINE
                first = at
                bounds[count], notes[count], fingerprints[count] = at, note, FNV_START
                count += 1
            fingerprints[count - 1] = mix(fingerprints[count - 1], key[at])
    bounds[count] = len(key)
    return Sentences(bounds[: count + 1], notes[:count], openings[:count], fingerprints[:count])
