"""Frequent phrases that no term matches, but that resemble the terms or predict a class."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from cohortml.diagnostics.corpus import MENTION, Corpus
from cohortml.diagnostics.wording import Wording
from cohortml.phenotypes.definition import Phenotype

LONGEST, FEWEST_PATIENTS, MOST_PHRASES = 5, 3, 40
# A phrase that is this often followed, or preceded, by one word is only a piece of a longer one.
FRAGMENT_SHARE = 0.7
# A phrase's link to a class is discounted by this many standard errors: thousands are tried.
MARGIN = 3
# What a phrase's place alone is worth, beside a likeness or a link of 1.
PLACE_ALONE = 0.3
# The chance of a mention, given a phrase's neighbours, from which its place is a reason.
LEAST_PLACED = 0.05
# The only function words that a name holds, as in "hole in the heart".
_LINKS = ("of", "in", "the", "to")


@dataclass(frozen=True)
class Suggestion:
    phrase: str
    score: float
    reason: str


def suggest_phrases(
    phenotype: Phenotype, corpus: Corpus, labels: Mapping[str, str]
) -> list[Suggestion]:
    """Best first. `labels` gives the class of those patients who have one."""
    wording = Wording(phenotype)
    classes = [labels.get(patient) or "" for patient in corpus.patient_ids]
    sizes = Counter(filter(None, classes))
    found = []
    is_mention = np.array([token.startswith(MENTION) for token in corpus.vocabulary])
    slots = _slots(corpus.tokens, is_mention)
    for words, starts in _frequent_phrases(corpus):
        charts, ends = np.unique(corpus.charts[starts]), starts + len(words)
        having = Counter(filter(None, map(classes.__getitem__, charts.tolist())))
        alike, (link, label) = wording.likeness(words), _link(sizes, having)
        # Words before a mention can make it another thing, which the shorter term then hides.
        following = corpus.tokens[ends]
        if is_mention[following].mean() > 0.5 and (link or wording.is_telling(words)):
            commonest = np.bincount(following[is_mention[following]]).argmax()
            words = [*words, *re.findall(r"[^\W_]+", corpus.vocabulary[commonest])]
            alike, ends = wording.likeness(words), ends + is_mention[following]
        placed = float(np.sqrt(slots[0][starts] * slots[1][ends - 1]).mean())
        reasons = {
            "is worded like the terms": alike > 0.5,
            "stands where terms do": placed > LEAST_PLACED,
            f"predicts {label}": link > 0,
        }
        if any(reasons.values()):
            score = (PLACE_ALONE + alike + link) * placed * np.log(len(charts))
            reason = "; ".join(text for text, holds in reasons.items() if holds)
            found.append(Suggestion(" ".join(words), float(score), reason))
    best: list[Suggestion] = []
    for one in sorted(found, key=lambda one: (-one.score, one.phrase)):
        # "small X" adds nothing to "X", unless the definition itself says "small".
        added = (f" {one.phrase} ".replace(f" {other.phrase} ", " ", 1) for other in best)
        shorter = [rest.split() for rest in added if len(rest.split()) <= one.phrase.count(" ")]
        if all(map(wording.knows, shorter)) and len(best) < MOST_PHRASES:
            best.append(one)
    return best


def _frequent_phrases(corpus: Corpus) -> Iterator[tuple[list[str], np.ndarray]]:
    """Each whole phrase that enough patients have, with the places at which it starts."""
    tokens, size = corpus.tokens, len(corpus.vocabulary)
    may_end = np.array([t.isalnum() and t not in ENGLISH_STOP_WORDS for t in corpus.vocabulary])
    is_word = may_end | np.isin(corpus.vocabulary, _LINKS)
    may_start = may_end & np.array([len(t) > 1 and t[0].isalpha() for t in corpus.vocabulary])
    starts = np.flatnonzero(may_start[tokens])
    phrases = np.zeros(len(starts), np.int64)
    for length in range(1, LONGEST + 1):
        last = tokens[starts + length - 1]
        _, phrases = np.unique(phrases * size + last, return_inverse=True)
        pairs = np.unique(phrases * len(corpus.patient_ids) + corpus.charts[starts])
        patients = np.bincount(pairs // len(corpus.patient_ids))
        kept = is_word[last] & (patients[phrases] >= FEWEST_PATIENTS)
        order = np.flatnonzero(kept)[np.argsort(phrases[kept], kind="stable")]
        starts, phrases = starts[order], phrases[order]
        for own in np.split(starts, np.flatnonzero(np.diff(phrases)) + 1) if len(starts) else ():
            neighbours = tokens[own - 1], tokens[own + length]
            if may_end[tokens[own[0] + length - 1]] and not any(
                _is_fixed(side, may_end) for side in neighbours
            ):
                yield [corpus.vocabulary[token] for token in tokens[own[0] : own[0] + length]], own


def _is_fixed(neighbours: np.ndarray, is_content: np.ndarray) -> bool:
    # A word that is over half of them is their median.
    word = np.sort(neighbours)[len(neighbours) // 2]
    count = np.count_nonzero(neighbours == word)
    return bool(is_content[word] and count >= FRAGMENT_SHARE * len(neighbours))


def _slots(tokens: np.ndarray, is_mention: np.ndarray) -> list[np.ndarray]:
    """For each token, the chance of a mention given the two tokens before, and the two after."""
    size, is_mention = len(is_mention) + 1, is_mention[tokens]
    # As context, all mentions are alike.
    tokens = np.where(is_mention, size - 1, tokens).astype(np.int64)
    chances = []
    for step in (1, -1):
        chance = np.full(len(tokens), (is_mention.sum() + 1) / (len(tokens) + 1))
        near = np.roll(tokens, step)
        # The wider context is shrunk towards the narrower one.
        for context in (near, near * size + np.roll(near, step)):
            _, kind = np.unique(context, return_inverse=True)
            mentions, places = np.bincount(kind, is_mention)[kind], np.bincount(kind)[kind]
            chance = (mentions + 5 * chance) / (places + 5)
        chances.append(chance)
    return chances


def _link(sizes: Counter[str], having: Counter[str]) -> tuple[float, str]:
    """The class whose share the phrase raises most, and by how much of the way to certainty."""
    labelled, holders = sizes.total(), having.total()
    best = 0.0, ""
    for label, count in having.items():
        usual, own = sizes[label] / labelled, count / holders
        variance = usual * (1 - usual) * (1 / holders - 1 / labelled)
        if variance > 0:
            best = max(best, ((own - usual - MARGIN * variance**0.5) / (1 - usual), label))
    return best
