"""Whether a comma or a conjunction goes on with a list, or starts a new statement.

"No VSD, PDA or large ASD" denies all three; "No VSD, small ASD" denies one.
"""

from cohortml.text.compiled import rule
from cohortml.text.mentions.cues import Kind
from cohortml.text.mentions.items import (
    BREAK,
    LINK,
    SIZES,
    Items,
    after_term,
    kinds_until,
    precedes,
)
from cohortml.text.mentions.status import CONDITIONAL, DENIALS, EVERY, FAMILY, GONE, HEDGES, UNREAL


@rule
def past_link(
    items: Items,
    at: int,
    link: int,
    words: int,
    phrase: int,
    passed: int,
    in_or_list: bool,
    has_own_cue: bool,
) -> int:
    """The contexts whose cues reach across a link, given the `phrase` and `words` after it."""
    kind = items[link].kind
    open_to = EVERY & ~GONE if kind & Kind.COMMA or words else EVERY
    if phrase & (Kind.VERB | Kind.PATIENT):
        # A new clause, unless verbs are what is listed: "if he faints or has a seizure".
        if kind & Kind.OR:
            return FAMILY | CONDITIONAL | DENIALS
        return FAMILY | (CONDITIONAL if in_or_list and not phrase & Kind.PATIENT else 0)
    if has_own_cue or (phrase & Kind.ASSERTING and not kind & Kind.OR):
        return open_to & (FAMILY | GONE | (UNREAL if in_or_list else 0))
    if in_or_list or _is_example(items, link):
        return open_to
    if not passed & LINK and _starts_statement(items, at, link):
        return open_to & (FAMILY | CONDITIONAL | GONE)
    return open_to & ~DENIALS if phrase & Kind.ARTICLE else open_to


@rule
def past_bare_link(items: Items, link: int, words: int, phrase: int, passed: int) -> int:
    """What else a comma ends in a list without "or", for cues that do not announce a list."""
    if not items[link].kind & Kind.COMMA or _is_example(items, link):
        return EVERY
    is_long = (passed | kinds_until(items, link, -1, Kind.STOP)) & Kind.COMMA
    return FAMILY if phrase & SIZES or (words and not is_long) else EVERY & ~HEDGES


@rule
def _is_example(items: Items, link: int) -> bool:
    return bool(kinds_until(items, link, -1, Kind.STOP) & Kind.EXAMPLES)


@rule
def _starts_statement(items: Items, at: int, link: int) -> bool:
    """Whether the term after a comma or "and" has words of its own: "no VSD, ASD present"."""
    place = after_term(items, at)
    item, is_comma = items[place], items[link].kind & Kind.COMMA
    is_long_list = kinds_until(items, link, -1, Kind.STOP | Kind.DENIAL) & Kind.COMMA
    if item.kind & Kind.SEEN:
        return bool(item.answer or not is_long_list)
    if item.kind & Kind.VERB:
        is_seen = precedes(items, place, Kind.SEEN) and not items[place + 1].answer
        return not (is_seen and (item.kind & Kind.PLURAL or is_long_list))
    if item.kind & (Kind.ASSERTING | Kind.KNOWN) or 1 << item.after & GONE:
        return True
    return bool(is_comma and not is_long_list and (item.gap or not item.kind & BREAK))
