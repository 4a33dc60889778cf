"""Frequent phrases that no term matches, but that resemble the terms or predict a class."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from cohortml.diagnostics.corpus import MENTION, Corpus
from cohortml.diagnostics.wording import Wording
from cohortml.phenotypes.definition import Phenotype
from cohortml.text.stop_words import english_stop_words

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


@dataclass(frozen=True)
class _Phrases:
    """Phrases of one length. Phrase i is at the `counts[i]` places from `starts[firsts[i]]` on."""

    length: int
    # In the order of the text, within each phrase.
    starts: np.ndarray
    counts: np.ndarray

    @cached_property
    def firsts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def total(self, by_place: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_place, self.firsts, dtype=np.result_type(by_place, np.int32))

    def only(self, kept: np.ndarray) -> "_Phrases":
        return _Phrases(self.length, self.starts[np.repeat(kept, self.counts)], self.counts[kept])

    def opens_chart(self, corpus: Corpus) -> np.ndarray:
        """For each place, whether it is its phrase's first in a chart."""
        opens = np.diff(corpus.charts[self.starts], prepend=-1) != 0
        opens[self.firsts] = True
        return opens


def suggest_phrases(
    phenotype: Phenotype, corpus: Corpus, labels: Mapping[str, str]
) -> list[Suggestion]:
    """Best first. `labels` gives the class of those patients who have one."""
    wording, best = Wording(phenotype), list[Suggestion]()
    for one in sorted(_scored(wording, corpus, labels), key=lambda one: (-one.score, one.phrase)):
        # "small X" adds nothing to "X", unless the definition itself says "small".
        added = (f" {one.phrase} ".replace(f" {other.phrase} ", " ", 1) for other in best)
        shorter = [rest.split() for rest in added if len(rest.split()) <= one.phrase.count(" ")]
        if all(map(wording.knows, shorter)):
            best.append(one)
        if len(best) == MOST_PHRASES:
            break
    return best


def _scored(wording: Wording, corpus: Corpus, labels: Mapping[str, str]) -> Iterator[Suggestion]:
    tokens, vocabulary = corpus.tokens, np.array(corpus.vocabulary, object)
    classes = [labels.get(patient) or "" for patient in corpus.patient_ids]
    is_mention = np.array([token.startswith(MENTION) for token in vocabulary])
    before, after = _slots(tokens, is_mention)
    for phrases in _frequent_phrases(corpus):
        starts, length, opens = phrases.starts, phrases.length, phrases.opens_chart(corpus)
        links = _links(classes, phrases.owners[opens], corpus.charts[starts[opens]])
        following = tokens[starts + length]
        modifies = is_mention[following]
        alone, with_mention = (
            phrases.total(np.sqrt(before[starts] * after[lasts])) / phrases.counts
            for lasts in (starts + length - 1, starts + length - 1 + modifies)
        )
        spelt = vocabulary[tokens[starts[phrases.firsts, None] + np.arange(length)]].tolist()
        mostly_modifies = (phrases.total(modifies) > phrases.counts / 2).tolist()
        weights, places = np.log(phrases.total(opens)), alone.tolist()
        for number, (words, (link, label)) in enumerate(zip(spelt, links, strict=True)):
            placed = places[number]
            # Words before a mention can make it another thing, which the shorter term then hides.
            if mostly_modifies[number] and (link or wording.is_telling(words)):
                own = following[phrases.firsts[number] :][: phrases.counts[number]]
                commonest = np.bincount(own[is_mention[own]]).argmax()
                words += re.findall(r"[^\W_]+", vocabulary[commonest])
                placed = with_mention[number]
            alike = wording.likeness(words)
            reasons = ["is worded like the terms"] if alike > 0.5 else []
            reasons += ["stands where terms do"] if placed > LEAST_PLACED else []
            reasons += [f"predicts {label}"] if link else []
            if reasons:
                score = (PLACE_ALONE + alike + link) * placed * weights[number]
                yield Suggestion(" ".join(words), float(score), "; ".join(reasons))


def _frequent_phrases(corpus: Corpus) -> Iterator[_Phrases]:
    """The whole phrases that enough patients have, by length."""
    tokens, size, stop_words = corpus.tokens, len(corpus.vocabulary), english_stop_words()
    may_end = np.array([t.isalnum() and t not in stop_words for t in corpus.vocabulary])
    is_word = may_end | np.array([t in _LINKS for t in corpus.vocabulary])
    may_start = may_end & np.array([len(t) > 1 and t[0].isalpha() for t in corpus.vocabulary])
    starts = np.flatnonzero(may_start[tokens])
    owners = np.zeros(len(starts), np.int64)
    for length in range(1, LONGEST + 1):
        last = tokens[starts + length - 1]
        goes_on = is_word[last]
        owners = _numbered((owners * size + last)[goes_on])
        phrases = _Phrases(length, _sorted_within(owners, starts[goes_on]), np.bincount(owners))
        phrases = phrases.only(phrases.total(phrases.opens_chart(corpus)) >= FEWEST_PATIENTS)
        starts, owners = phrases.starts, phrases.owners
        phrases = phrases.only(may_end[tokens[starts[phrases.firsts] + length - 1]])
        for side in (-1, length):
            phrases = phrases.only(~_is_fixed(phrases, tokens[phrases.starts + side], may_end))
        yield phrases


def _is_fixed(phrases: _Phrases, neighbours: np.ndarray, is_content: np.ndarray) -> np.ndarray:
    # A word that is over half of them is their median.
    words = _sorted_within(phrases.owners, neighbours)[phrases.firsts + phrases.counts // 2]
    counts = phrases.total(neighbours == np.repeat(words, phrases.counts))
    return np.asarray(is_content[words] & (counts >= FRAGMENT_SHARE * phrases.counts))


def _sorted_within(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.sort(groups << 32 | values) & 0xFFFFFFFF


def _numbered(values: np.ndarray) -> np.ndarray:
    """Equal values get one number, from 0 up. Hashing is several times faster than `np.unique`."""
    return np.asarray(pa.array(values).dictionary_encode().indices, np.int64)


def _slots(tokens: np.ndarray, is_mention: np.ndarray) -> list[np.ndarray]:
    """For each token, the chance of a mention given the two tokens before, and the two after."""
    size, is_mention = len(is_mention) + 1, is_mention[tokens]
    # As context, all mentions are alike.
    tokens = np.where(is_mention, size - 1, tokens).astype(np.int64)
    chances = []
    for step in (1, -1):
        near = np.roll(tokens, step)
        kind = _numbered(near * size + np.roll(near, step))
        narrower = np.zeros(kind.max() + 1, np.int64)
        narrower[kind] = near
        # The wider context is shrunk towards the narrower one.
        mentions, places = np.bincount(kind[is_mention], minlength=len(narrower)), np.bincount(kind)
        chance = (is_mention.sum() + 1) / (len(tokens) + 1)
        chance = (np.bincount(narrower, mentions) + 5 * chance) / (
            np.bincount(narrower, places) + 5
        )
        chances.append(((mentions + 5 * chance[narrower]) / (places + 5))[kind])
    return chances


def _links(classes: list[str], phrases: np.ndarray, charts: np.ndarray) -> list[tuple[float, str]]:
    """The class whose share each phrase raises most, and by how much of the way to certainty.

    `phrases` and `charts` pair each phrase with the charts that have it.
    """
    best = [(0.0, "")] * (phrases.max(initial=-1) + 1)
    sizes = Counter(filter(None, classes))
    having = {label: np.bincount(phrases, (np.array(classes) == label)[charts]) for label in sizes}
    labelled, holders = sizes.total(), np.maximum(sum(having.values()), 1)
    for label, counts in having.items():
        if (usual := sizes[label] / labelled) < 1:
            variance = usual * (1 - usual) * (1 / holders - 1 / labelled)
            links = (counts / holders - usual - MARGIN * variance**0.5) / (1 - usual)
            for number in np.flatnonzero((links > 0) & (variance > 0)):
                best[number] = max(best[number], (float(links[number]), label))
    return best
