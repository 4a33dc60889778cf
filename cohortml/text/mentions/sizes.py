"""How large a finding is said to be, in words or in millimetres."""

from cohortml.text.compiled import rule
from cohortml.text.mentions.cues import Kind
from cohortml.text.mentions.items import LINK, PREPOSITIONS, Items
from cohortml.text.mentions.status import Size
from cohortml.text.mentions.table import Bytes
from cohortml.text.mentions.words import Words, is_digit

LARGEST_TRIVIAL_MM, LARGEST_SMALL_MM = 3.0, 5.0
# How many words before and after its term a size can stand.
WORDS_BEFORE, WORDS_AFTER = 6, 8
_BEFORE_PHRASE = Kind.STOP | Kind.TERM | Kind.VERB | Kind.JOINT | Kind.PREPOSITION | Kind.OF
_AFTER_PHRASE = Kind.STOP | Kind.TERM | Kind.JOINT | Kind.PREPOSITION | Kind.DENIAL | Kind.NOT


@rule
def size_of(items: Items, at: int, data: Bytes, words: Words) -> int:
    """A measurement counts before an adjective, and one before the term before one after."""
    term, said = items[at], items[at].kind
    place = at - 1
    while not items[place].kind & _BEFORE_PHRASE and term.first - items[place].last < WORDS_BEFORE:
        # "Small, muscular VSD" is one phrase; "aorta 30 mm, VSD" is not.
        if items[place].kind & LINK and not _named(items[place - 1].kind):
            break
        said |= 0 if _named(said) else items[place].kind
        place -= 1
    first = max(items[place].last, term.first - WORDS_BEFORE)

    place, commas = at + 1, 0
    while not items[place].kind & _AFTER_PHRASE:
        item, following = items[place], items[place + 1]
        commas += item.kind & Kind.COMMA > 0
        if commas > 1 or (item.kind & Kind.COMMA and following.gap > 4):
            break
        is_predicate = not following.gap and following.kind & (
            Kind.STOP | LINK | PREPOSITIONS | Kind.CLOSE
        )
        if is_predicate and not _named(said) and item.first - term.last < 4:
            said |= item.kind
        place += 1
    stop = min(items[place].first, term.last + WORDS_AFTER)
    if items[place].kind & Kind.TERM:
        # What follows a comma there is the next term's.
        while place > at and not items[place].kind & Kind.COMMA:
            place -= 1
        stop = min(stop, items[place].first) if place > at else stop

    for word in range(first, stop):
        length = _millimetres(data, words.start[word])
        if length > 0:
            if length <= LARGEST_TRIVIAL_MM:
                return Size.TRIVIAL.value
            return Size.SMALL.value if length <= LARGEST_SMALL_MM else Size.LARGE.value
    return int(_named(said))


@rule
def _named(kinds: int) -> int:
    if kinds & Kind.LARGE:
        return Size.LARGE.value
    if kinds & Kind.TRIVIAL:
        return Size.TRIVIAL.value
    return Size.SMALL.value if kinds & Kind.SMALL else Size.UNSTATED.value


@rule
def _millimetres(data: Bytes, at: int) -> float:
    """The length that starts at byte `at`, as in "8mm", "1.2 cm" or "3-mm"; else 0."""
    value, scale, stop = 0.0, 0.0, min(len(data), at + 12)
    while at < stop and (is_digit(data[at]) or (data[at] == 46 and not scale)):
        if data[at] == 46:
            scale = 1.0
        else:
            value, scale = 10 * value + data[at] - 48, 10 * scale
        at += 1
    at += at < stop and (data[at] == 32 or data[at] == 45)
    if not value or at + 2 > stop or data[at + 1] | 32 != ord("m"):
        return 0.0
    # "mmHg", "mm Hg" and "cm/s" are no lengths.
    rest = at + 2 + (at + 3 < len(data) and data[at + 2] == 32 and data[at + 3] == ord("H"))
    if rest < len(data) and (data[rest] == ord("/") or 97 <= data[rest] | 32 <= 122):
        return 0.0
    unit = 1.0 if data[at] | 32 == ord("m") else 10.0 if data[at] | 32 == ord("c") else 0.0
    return unit * value / max(scale, 1.0)
