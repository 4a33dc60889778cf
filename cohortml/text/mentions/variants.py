"""Other ways to write a term, so that a definition need not spell them out."""

from collections.abc import Iterator

from cohortml.text.mentions.terms import SKIP

# A slip in a shorter word is too often another word.
SHORTEST_MISSPELT = 6
_ADJECTIVE_ENDINGS = ("ed", "al", "ic", "ent", "id", "ar", "act", "ive", "ous")
# British spellings, and their American ones.
_SPELLINGS = (("ae", "e"), ("oe", "e"), ("ised", "ized"), ("isation", "ization"), ("our", "or"))


def plurals(phrase: str) -> Iterator[str]:
    yield f"{phrase}s"
    if phrase.endswith("y"):
        yield f"{phrase[:-1]}ies"
    elif phrase.endswith("is"):
        yield f"{phrase[:-2]}es"
    elif phrase.endswith(("s", "x", "ch", "sh")):
        yield f"{phrase}es"


def reorderings(phrase: str) -> Iterator[str]:
    """ "Enlarged heart" is also "heart is enlarged", and "heart block" is "block of the heart"."""
    words = phrase.lower().split()
    if len(words) < 2 or SKIP in words or not all(map(str.isalpha, words)):
        return
    first, rest, front, last = words[0], " ".join(words[1:]), " ".join(words[:-1]), words[-1]
    if "of" in words[1:-1]:
        head, owner = " ".join(words).split(" of ", 1)
        yield f"{owner.removeprefix('the ')} {head}"
        return
    if first.endswith(_ADJECTIVE_ENDINGS):
        yield from (f"{rest} is {first}", f"{rest}s is {first}")
    if first.endswith("ed"):
        yield f"{rest} {first}"
    yield f"{front} is {last}" if last.endswith("ed") else f"{last} of {front}"


def misspellings(word: str) -> Iterator[str]:
    """A long word with one inner letter dropped, doubled or swapped, or spelt as overseas."""
    if len(word) < SHORTEST_MISSPELT or not (word.isalpha() and word.isascii()):
        return
    for at in range(1, len(word) - 1):
        for slip in (word[at + 1], word[at] + word[at : at + 2], word[at + 1] + word[at]):
            yield word[:at] + slip + word[at + 2 :]
    for british, american in _SPELLINGS:
        for one, other in ((british, american), (american, british)):
            yield from (
                word[:at] + other + word[at + len(one) :]
                for at in range(len(word))
                if word.startswith(one, at)
            )
