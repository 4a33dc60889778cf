"""How far a phrase is worded like a definition: its terms, its classes and its codes' titles."""

import re
from collections import Counter
from functools import cache

from cohortml.phenotypes.definition import Phenotype
from cohortml.records.code_lists import titles
from cohortml.text.mentions.terms import spell_out
from cohortml.text.stop_words import english_stop_words

# A word of a code's title counts if this share of all titles with it are the definition's.
LEAST_OWN_SHARE = 0.3
# Beside the share of its words that are known, for ending as a term does.
SAME_ENDING = 0.25
_STEM = 6


class Wording:
    def __init__(self, phenotype: Phenotype) -> None:
        patterns = [p for c in phenotype.concepts.values() for p in c.terms + c.ambiguous]
        terms = [words for p in patterns for phrase in spell_out(p) if (words := _words(phrase))]
        parts = [part for parts in phenotype.code_sets.values() for part in parts]
        own = []
        for system in {part.system for part in parts if part.system.endswith("CM")}:
            pattern = re.compile("|".join(p.pattern for p in parts if p.system == system))
            own += [_words(titles(system)[code]) for code in filter(pattern.match, titles(system))]
        in_own = Counter(stem for words in own for stem in set(_stems(words)))
        telling = {s for s, count in in_own.items() if count >= LEAST_OWN_SHARE * _in_titles()[s]}
        described = _words(" ".join([phenotype.title, *phenotype.meanings.values()]))
        self._stems = {stem for words in (*terms, described) for stem in _stems(words)} | telling
        self._endings = {words[-1][:_STEM] for words in terms}
        self._titles = {tuple(words[:end]) for words in own for end in range(1, len(words) + 1)}
        self._telling = telling
        others = [p for concept in phenotype.concepts.values() for p in concept.other_meaning]
        self._other_meanings = {phrase.lower() for p in others for phrase in spell_out(p)}
        self._initials = {_initials(words) for words in terms + own if len(words) > 2}
        self._acronyms = {words[0] for words in terms if len(words) == 1 and len(words[0]) > 2}

    def likeness(self, words: list[str]) -> float:
        """From 0 to about 1."""
        if not self._other_meanings.isdisjoint([*words, " ".join(words)]):
            return 0.0
        stems = _stems(words)
        begins_a_title = tuple(words) in self._titles and not self._telling.isdisjoint(stems)
        if begins_a_title or "".join(words) in self._initials or _initials(words) in self._acronyms:
            return 1.0
        known = sum(stem in self._stems for stem in stems)
        return known / (len(stems) + 1) + SAME_ENDING * (stems[-1] in self._endings)

    def is_telling(self, words: list[str]) -> bool:
        return self._telling.issuperset(_stems(words))

    def knows(self, words: list[str]) -> bool:
        return self._stems.issuperset(_stems(words))


@cache
def _in_titles() -> Counter[str]:
    every = [*titles("ICD9CM").values(), *titles("ICD10CM").values()]
    in_words = Counter(" ".join(every).lower().split())
    counts: Counter[str] = Counter()
    for word, count in in_words.items():
        counts.update(dict.fromkeys(_stems(_words(word)), count))
    return counts


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _stems(words: list[str]) -> list[str]:
    stop_words = english_stop_words()
    return [word[:_STEM] for word in words if word not in stop_words]


def _initials(words: list[str]) -> str:
    return "".join(word[0] for word in words)
