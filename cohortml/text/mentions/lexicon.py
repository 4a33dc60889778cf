"""A phenotype's terms and the shared cues, compiled for scanning."""

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cohortml.text.mentions import words
from cohortml.text.mentions.status import NoteSection, Status
from cohortml.text.mentions.terms import SKIP, Terms, spell_out
from cohortml.text.mentions.trie import ANY_WORDS, make_table, make_trie

CUES = Path(__file__).with_name("cues.toml")
# A slip in a shorter word is too often another word.
SHORTEST_MISSPELT = 6
_HABITS = {
    "abbreviations": words.ABBREVIATION,
    "unfinished": words.UNFINISHED,
    "answers": words.ANSWER,
}


@dataclass(frozen=True)
class Role:
    """All that one phrase does. cues.toml explains the cues and their kinds."""

    concept: int | None = None
    before: Status | None = None
    after: Status | None = None
    answer: Status | None = None
    header: NoteSection | None = None
    kinds: frozenset[str] = frozenset()
    is_ambiguous: bool = False
    other_meaning_of: frozenset[int] = frozenset()
    is_own_meaning: bool = False

    def in_scope(self) -> "Role":
        """Only what scope depends on: sentences that differ in the rest are judged as one."""
        concept = None if self.concept is None else 0
        return Role(concept, self.before, self.after, self.answer, self.header, self.kinds)


Use = tuple[str, Any]


@cache
def _cue_file() -> dict[str, Any]:
    return tomllib.loads(CUES.read_text(encoding="utf-8"))


def _cue_uses() -> Iterator[tuple[str, Use]]:
    cues = _cue_file()
    groups = [(patterns, ("kinds", kind)) for kind, patterns in cues["kinds"].items()]
    for name, patterns in cues["headers"].items():
        groups.append((patterns, ("header", NoteSection[name.upper()])))
    for name, sides in cues["status"].items():
        groups += [(patterns, (side, Status[name.upper()])) for side, patterns in sides.items()]
    for patterns, use in groups:
        for pattern in patterns:
            yield from ((phrase, use) for phrase in spell_out(pattern.format(**cues["lists"])))


def _term_uses(concepts: Sequence[Terms]) -> Iterator[tuple[str, Use]]:
    # Reversed, so that a term which two concepts share goes to the first.
    for index, concept in reversed(list(enumerate(concepts))):
        groups: list[tuple[tuple[str, ...], Use]] = [
            (concept.terms + concept.ambiguous, ("concept", index)),
            (concept.terms + concept.own_meaning, ("is_own_meaning", True)),
            (concept.ambiguous, ("is_ambiguous", True)),
            (concept.other_meaning, ("other_meaning_of", index)),
        ]
        for patterns, use in groups:
            for phrase in chain.from_iterable(map(spell_out, patterns)):
                yield from ((phrase, use), (f"{phrase}s", use))


def _role(uses: Sequence[Use]) -> Role:
    fields = dict(uses)
    for name in ("kinds", "other_meaning_of"):
        fields[name] = frozenset(value for field, value in uses if field == name)
    return Role(**fields)


class Lexicon:
    def __init__(self, concepts: Sequence[Terms]) -> None:
        phrase_uses = [*_cue_uses(), *_term_uses(concepts)]
        boundaries = _cue_file()["sentences"]
        chunks = {chunk for phrase, _ in phrase_uses for chunk in phrase.split()}
        symbol_of_key, spelling = _spell(sorted(chunks.union(*boundaries.values())))
        uses: dict[tuple[int, ...], list[Use]] = {}
        for phrase, use in phrase_uses:
            symbols = tuple(symbol for chunk in phrase.split() for symbol in spelling[chunk])
            uses.setdefault(symbols, []).append(use)
        _pass_on_clues(uses)
        role_of = cache(_role)
        roles = {symbols: role_of(tuple(found)) for symbols, found in uses.items()}

        self.roles = list(dict.fromkeys(roles.values()))
        self.symbols = make_table(_misspellings(concepts, spelling) | symbol_of_key)
        self.habits = np.zeros(ANY_WORDS + 1 + len(symbol_of_key), np.uint8)
        for name, listed in boundaries.items():
            self.habits[[spelling[word][0] for word in listed]] |= _HABITS[name]
        # A term must not swallow a cue: "septum ... intact" is not "septum is not intact".
        skippable = np.ones_like(self.habits)
        for symbols, role in roles.items():
            if len(symbols) == 1 and (role.before or role.kinds & {"stop", "comma", "joint"}):
                skippable[symbols[0]] = 0
        entry = {role: index for index, role in enumerate(self.roles)}
        self.trie = make_trie({symbols: entry[role] for symbols, role in roles.items()}, skippable)


def _pass_on_clues(uses: dict[tuple[int, ...], list[Use]]) -> None:
    """The cue "device closure" hides the clue "closure" from the scan, so it must stand for it."""
    clue: Use = ("is_own_meaning", True)
    clues = {symbols[0] for symbols, found in uses.items() if len(symbols) == 1 and clue in found}
    for symbols, found in uses.items():
        if not clues.isdisjoint(symbols):
            found.append(clue)


def _misspellings(concepts: Sequence[Terms], spelling: dict[str, list[int]]) -> dict[int, int]:
    """Symbols for terms' long words with one inner letter dropped, doubled or swapped."""
    phrases = [phrase for c in concepts for pattern in c.terms for phrase in spell_out(pattern)]
    slips = {
        word[:at] + slip + word[at + 2 :]: spelling[word][0]
        for word in sorted({word for phrase in phrases for word in phrase.split()})
        if len(word) >= SHORTEST_MISSPELT and word.isalpha() and word.isascii()
        for at in range(1, len(word) - 1)
        for slip in (word[at + 1], word[at] + word[at : at + 2], word[at + 1] + word[at])
    }
    split = words.split_words(*words.utf8(pa.array(slips, pa.string())))
    return dict(zip(split.key.tolist(), slips.values(), strict=True))


def _spell(chunks: list[str]) -> tuple[dict[int, int], dict[str, list[int]]]:
    """A symbol for each word, and each chunk in symbols, split exactly as notes will be."""
    split = words.split_words(*words.utf8(pa.array(chunks, pa.string())))
    keys = split.key.tolist()
    symbol_of_key = {key: ANY_WORDS + 1 + n for n, key in enumerate(dict.fromkeys(keys))}
    spelling = {
        chunk: [symbol_of_key[key] for key in keys[first:last]]
        for chunk, (first, last) in zip(chunks, pairwise(split.note_bounds), strict=True)
    }
    return symbol_of_key, spelling | {SKIP: [ANY_WORDS]}
