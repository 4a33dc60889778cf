"""How terms and cues are written.

Case, hyphens inside words and a plural `s` do not matter. `(a|b)` is a choice, `(a|)` is optional,
`...` skips up to three words, and a backslash makes a bracket literal.
"""

import re
from functools import cache
from itertools import pairwise
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from cohortml.config.strict import Section

SKIP = "..."
MOST_PHRASES = 20_000
_BRACKET_OR_BAR = re.compile(r"(?<!\\)[()|]")


def _first_choice(text: str) -> list[int]:
    """The places of the first outermost brackets, and of their own bars."""
    depth, cuts = 0, []
    for mark in _BRACKET_OR_BAR.finditer(text):
        depth += mark[0] == "("
        if depth == 0:
            break
        if depth == 1:
            cuts.append(mark.start())
        depth -= mark[0] == ")"
        if depth == 0:
            return cuts
    return []


@cache
def spell_out(pattern: str) -> tuple[str, ...]:
    """Every phrase that a pattern stands for."""
    pending, phrases = [pattern], set()
    while pending:
        text = pending.pop()
        # From the outside in, or the choices inside different options would multiply.
        if cuts := _first_choice(text):
            head, tail = text[: cuts[0]], text[cuts[-1] + 1 :]
            pending += [head + text[start + 1 : end] + tail for start, end in pairwise(cuts)]
            continue
        if _BRACKET_OR_BAR.search(text):
            raise ValueError(f"'{pattern}' has an unmatched bracket, or a | outside brackets")
        words = text.replace("\\", "").split()
        if not words or SKIP in (words[0], words[-1]):
            raise ValueError(f"'{pattern}' must start and end with a word, whatever is left out")
        phrases.add(" ".join(words))
        if len(phrases) > MOST_PHRASES:
            raise ValueError(f"'{pattern}' stands for over {MOST_PHRASES} phrases: split it")
    return tuple(sorted(phrases))


def _checked(pattern: str) -> str:
    if not all(any(map(str.isalnum, phrase)) for phrase in spell_out(pattern)):
        raise ValueError(f"'{pattern}' needs a letter or a digit")
    return pattern


Pattern = Annotated[str, AfterValidator(_checked)]


class Terms(Section):
    """The ways in which notes name one concept."""

    terms: tuple[Pattern, ...] = ()
    # Terms that can also mean something else. The nearest clue in the note decides: a phrase from
    # `other_meaning`, against one from `own_meaning` or any concept's `terms`.
    ambiguous: tuple[Pattern, ...] = ()
    other_meaning: tuple[Pattern, ...] = ()
    own_meaning: tuple[Pattern, ...] = ()

    def has_terms(self) -> bool:
        return bool(self.terms or self.ambiguous)

    @model_validator(mode="after")
    def _check_terms(self) -> Self:
        if not self.has_terms():
            raise ValueError("a concept needs at least one entry in `terms`")
        if bool(self.ambiguous) != bool(self.other_meaning):
            raise ValueError("`ambiguous` and `other_meaning` go together: give both or neither")
        return self
