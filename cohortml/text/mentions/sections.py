"""The section of its note that each phrase stands in."""

import numpy as np

from cohortml.text.compiled import compiled
from cohortml.text.mentions.status import NoteSection
from cohortml.text.mentions.trie import Hits
from cohortml.text.mentions.words import (
    COLON,
    DASH,
    LINE,
    PARAGRAPH,
    SAME_LINE,
    Bytes,
    Ints,
    Sentences,
    Words,
    has_colon,
)

# In `headers`: a phrase that is no header, one that may label a line inside a section, and one
# that makes the rest of its sentence history.
NO_HEADER, ENTRY, RECALLS = -1, -2, -3
HISTORY = int(NoteSection.HISTORY)
LONGEST_LABEL = 4
# Where a system has stripped the line ends, nothing else closes "Family history: none. ...".
MOST_SENTENCES_ON_HEADER_LINE = 3


@compiled
def find_sections(words: Words, sentences: Sentences, hits: Hits, headers: Ints) -> Bytes:
    """A section for each hit, given the section that each hit would open as a header.

    A header with text after it covers its own line and the list below. One that stands alone
    covers its paragraph. Any other label at the start of a line, as in "Exam:", ends both.
    """
    keys, (bounds, notes, openings, _) = words.key, sentences
    sections = np.zeros(len(hits.entry), np.uint8)
    section = hit = run_on = 0
    is_inline = is_empty = False
    for sentence in range(len(notes)):
        first, stop, opening = bounds[sentence], bounds[sentence + 1], openings[sentence]
        if section:
            run_on = run_on + 1 if opening == SAME_LINE else 0
            is_entry = hit < len(headers) and headers[hit] == ENTRY and hits.first[hit] <= first + 1
            is_labelled = has_colon(keys, first, min(stop, first + LONGEST_LABEL + 1))
            if (
                notes[sentence] != notes[sentence - 1]
                or (opening == PARAGRAPH and not is_empty)
                or (is_inline and (opening == LINE or run_on >= MOST_SENTENCES_ON_HEADER_LINE))
                or (is_labelled and not is_entry and opening in (SAME_LINE, LINE, PARAGRAPH))
            ):
                section = 0
        is_empty = recalls = False
        while hit < len(headers) and hits.sentence[hit] == sentence:
            if headers[hit] >= 0:
                last, starts = hits.last[hit], hits.first[hit] == first
                follower = keys[last] if last < stop else DASH
                if follower == COLON or (starts and follower == DASH):
                    section, run_on, is_empty = headers[hit], 0, last + 1 >= stop
                    is_inline = not is_empty or opening == SAME_LINE
            recalls |= headers[hit] in (RECALLS, HISTORY)
            sections[hit] = HISTORY if recalls and not section else section
            hit += 1
    return sections
