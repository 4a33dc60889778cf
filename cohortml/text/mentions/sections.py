"""The section of its note that each phrase stands in."""

import numpy as np

from cohortml.text.compiled import rule, with_rules
from cohortml.text.mentions.cues import Kind
from cohortml.text.mentions.items import Items
from cohortml.text.mentions.sentences import LINE, PARAGRAPH, SAME_LINE, Sentences, has_colon
from cohortml.text.mentions.status import Context, NoteSection
from cohortml.text.mentions.table import Bytes
from cohortml.text.mentions.trie import Hits
from cohortml.text.mentions.words import COLON, DASH, NEW_LINE, Words

HISTORY = int(NoteSection.HISTORY)
LONGEST_LABEL = 4
# Shorter words in capitals are abbreviations, as "HTN" is.
SHORTEST_HEADER = 7
# Where a system has stripped the line ends, nothing else closes "Family history: none. ...".
MOST_SENTENCES_ON_HEADER_LINE = 3
_LEADS_INTO = {
    Context.HYPOTHETICAL: NoteSection.EDUCATION,
    Context.NEGATED: NoteSection.NEGATIVES,
    Context.POSSIBLE: NoteSection.DIFFERENTIAL,
}
# By Context: the section that a cue opens when its sentence ends in a colon, "Call if you have:".
LEAD_IN = np.array([_LEADS_INTO.get(context, NoteSection.BODY) for context in Context])


@with_rules
def find_sections(
    data: Bytes, words: Words, sentences: Sentences, hits: Hits, cues: Items
) -> Bytes:
    """A section for each hit, given the item of each entry.

    A header with text after it covers its own line and the list below. One that stands alone
    covers its paragraph. Any other header or label, as in "Exam:", ends both.
    """
    keys, (bounds, notes, openings, _) = words.key, sentences
    sections = np.zeros(len(hits.entry), np.uint8)
    section = hit = run_on = 0
    is_inline = is_empty = False
    for sentence in range(len(notes)):
        first, stop, opening = bounds[sentence], bounds[sentence + 1], openings[sentence]
        if section:
            run_on = run_on + 1 if opening == SAME_LINE else 0
            is_entry = _starts_with_entry(hits, hit, min(first + 2, stop), cues)
            is_labelled = has_colon(keys, first, min(stop, first + LONGEST_LABEL + 1)) or (
                not is_empty and opening == LINE and _is_title(data, words, first, stop)
            )
            most = 1 if section == NoteSection.INDICATION else MOST_SENTENCES_ON_HEADER_LINE
            if (
                notes[sentence] != notes[sentence - 1]
                or (opening == PARAGRAPH and not is_empty)
                or (is_inline and (opening == LINE or run_on >= most))
                or (is_labelled and not is_entry and opening in (SAME_LINE, LINE, PARAGRAPH))
            ):
                section = 0
        is_empty = recalls = False
        lead_in, opened_at = 0, first + LONGEST_LABEL
        while hit < len(sections) and hits.sentence[hit] == sentence:
            cue, start, last = cues[hits.entry[hit]], hits.first[hit], hits.last[hit]
            follower = keys[last] if last < stop else DASH
            if cue.header >= 0 and _is_header(data, words, first, start, follower):
                section, run_on, is_empty, opened_at = cue.header, 0, last + 1 >= stop, last + 2
                is_inline, recalls = not is_empty or opening == SAME_LINE, False
            elif keys[start] == COLON and start > opened_at and section != NoteSection.CONCLUSION:
                # A label further along the line: "Family history: none Heart: ASD".
                label = cues[hits.entry[hit - 1]]
                is_known = hits.last[hit - 1] == start and (label.before or label.kind & Kind.TERM)
                section *= is_known or not 65 <= data[words.start[start - 1]] <= 90
            if cue.kind & (Kind.LIST | Kind.NOT) or (cue.kind & Kind.DENIAL and last + 1 >= stop):
                lead_in = LEAD_IN[cue.before] or lead_in
            recalls |= cue.kind & Kind.RECALLS > 0 or cue.header == HISTORY
            # "History of murmur, and the echo shows an ASD" reports a finding again.
            recalls &= not (cue.kind & Kind.PATIENT and last - start > 1)
            sections[hit] = HISTORY if recalls and not section else section
            hit += 1
        if lead_in and keys[stop - 1] == COLON and not is_empty:
            section, run_on, is_empty, is_inline = lead_in, 0, True, False
    return sections


@rule
def _is_header(data: Bytes, words: Words, first: int, start: int, follower: np.uint64) -> bool:
    """A header opens its sentence, or has a colon and a capital: not "of the order: ..."."""
    if start == first:
        return bool(follower in (COLON, DASH))
    return bool(follower == COLON and (data[words.start[start]] < 97 or start <= first + 2))


@rule
def _starts_with_entry(hits: Hits, hit: int, stop: int, cues: Items) -> bool:
    """Whether a line's label is a term or a relative, which belong inside a section."""
    while hit < len(hits.entry) and hits.first[hit] < stop:
        cue = cues[hits.entry[hit]]
        if cue.kind & Kind.TERM or cue.before == Context.SOMEONE_ELSE:
            return True
        hit += 1
    return False


@rule
def _is_title(data: Bytes, words: Words, first: int, stop: int) -> bool:
    """Whether a short line is in capitals, below one that is not."""
    is_whole_line = stop == len(words.gap) or words.gap[stop] & NEW_LINE
    start, end = words.start[first], words.end[stop - 1]
    if not is_whole_line or stop - first > LONGEST_LABEL or end - start < SHORTEST_HEADER:
        return False
    for at in range(start, end):
        if data[at] >= 97 or data[at] == 44:
            return False
    above = first - 1
    while data[words.end[above] - 1] < 97 and not words.gap[above] & NEW_LINE:
        above -= 1
    return bool(data[words.end[above] - 1] >= 97)
