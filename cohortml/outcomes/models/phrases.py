"""From what each word and pair of words adds to a logit, to phrases as the note has them."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from cohortml.outcomes.data.encounters import TOKENIZER, Encounters
from cohortml.outcomes.data.ragged import Ragged
from cohortml.text.compiled import compiled

# A phrase grows from its strongest word by up to this many words each way, while each adds at
# least this share of what that word does.
REACH, LEAST_SHARE = 2, 0.2
# These may lie within a phrase, but say nothing at its ends.
FUNCTION_WORDS = "a an and are as at be by for from has in is of on or s that the to was were with"
# These stay with the word that follows, or a reader would take "no fever" for fever.
NEGATIONS = "denied denies never no non not without"
# No phrase runs on past one of these.
CLAUSE_END = r"[.,;:!?]\s|[\n()\[\]]"


def strongest_phrases(
    encounters: Encounters, words: np.ndarray, pairs: np.ndarray, most: int, least: float
) -> Iterator[tuple[int, float, str]]:
    """Up to `most` for each encounter, none growing from a word of another: its row, what it adds
    and its words. `words` and `pairs` are those of `Contributions`."""
    text = encounters.text
    documents = Ragged.of_spans(text.ids, text.starts, text.lengths)
    function, negation = (
        np.array([word in listed for word in text.words], bool)
        for listed in (set(FUNCTION_WORDS.split()), set(NEGATIONS.split()))
    )
    ids, offsets = documents.values, documents.offsets
    ends = _ends_a_clause(encounters)
    spans, amounts = _spans(ids, offsets, ends, words, pairs, function, negation, most, least)
    for row, rank in np.argwhere(amounts >= least).tolist():
        start, stop = spans[row, rank]
        yield row, float(amounts[row, rank]), " ".join(text.words[n] for n in ids[start:stop])


def _ends_a_clause(encounters: Encounters) -> np.ndarray:
    """For each word of each encounter. Clause by clause, the text has the same words in all."""
    clauses = TOKENIZER(pc.list_flatten(pc.split_pattern_regex(encounters.written, CLAUSE_END)))
    ends = np.zeros(len(clauses.ids), bool)
    ends[clauses.stops[clauses.lengths > 0] - 1] = True
    return Ragged.of_spans(ends, encounters.text.starts, encounters.text.lengths).values


@compiled
def _spans(
    ids: np.ndarray,
    offsets: np.ndarray,
    ends: np.ndarray,
    words: np.ndarray,
    pairs: np.ndarray,
    function: np.ndarray,
    negation: np.ndarray,
    most: int,
    least: float,
) -> tuple[np.ndarray, np.ndarray]:
    """A span adds its words and each pair that touches it: what would go if it were struck out."""
    count = len(offsets) - 1
    spans, amounts = np.zeros((count, most, 2), np.int64), np.zeros((count, most))
    said_in = np.full(len(function), -1)
    for row in range(count):
        first, end = offsets[row], offsets[row + 1]
        for rank in range(most):
            seed, gain = -1, LEAST_SHARE * least
            for at in range(first, end):
                own = words[at] + pairs[at] + (pairs[at - 1] if at > first else 0)
                if own > gain + 1e-6 and said_in[ids[at]] != row and not function[ids[at]]:
                    seed, gain = at, own
            if seed < 0:
                break
            start = stop = seed
            for step in (-1, 1):
                for at in range(seed + step, seed + step * (REACH + 1), step):
                    link = min(at, at - step)
                    if not first <= at < end or ends[link] or pairs[link] <= 0:
                        break
                    if function[ids[at]]:
                        continue
                    if said_in[ids[at]] == row or words[at] + pairs[link] < LEAST_SHARE * gain:
                        break
                    start, stop = min(start, at), max(stop, at)
            if start > first and negation[ids[start - 1]] and not ends[start - 1]:
                start -= 1
            spans[row, rank, 0], spans[row, rank, 1] = start, stop + 1
            for at in range(max(start - 1, first), stop + 1):
                amounts[row, rank] += pairs[at]
            for at in range(start, stop + 1):
                amounts[row, rank] += words[at] if said_in[ids[at]] != row else 0
                said_in[ids[at]] = row
    return spans, amounts
