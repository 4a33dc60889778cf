"""What the words after a term say of it: a form's answer, or a predicate."""

from cohortml.text.compiled import rule
from cohortml.text.mentions.cues import Kind
from cohortml.text.mentions.items import (
    BREAK,
    LINK,
    PREPOSITIONS,
    SIZES,
    Items,
    after_term,
    follows,
    kinds_until,
    precedes,
)
from cohortml.text.mentions.predicates import AUXILIARY, predicate
from cohortml.text.mentions.status import DENIALS, EVERY, FAMILY, GONE, Context

# How many unknown words a subject can have after its term, in each item of a list.
LONGEST_SUBJECT = 8
_DETERMINERS = Kind.ARTICLE | Kind.DEFINITE | Kind.FILLER | Kind.HEAD | Kind.EARLIER | SIZES


@rule
def answer(items: Items, at: int) -> int:
    """A form's answer to the term: "ASD: no", "ASD? Yes", "ASD (probable)"."""
    asked = place = after_term(items, at)
    if items[place].kind & Kind.SEEN and precedes(items, place, Kind.SEPARATOR):
        asked = place = place + 1
    while not items[place].gap and items[place].kind & (Kind.SEPARATOR | Kind.COMMA | Kind.OPEN):
        place += 1
    item = items[place]
    if item.gap or not item.answer:
        return 0
    if item.kind & Kind.BOX or precedes(items, place, BREAK & ~Kind.JOINT):
        return int(item.answer)
    # The next field may follow on the same line, with nothing between.
    next_is_asked = (items[place + 1].kind | items[place + 2].kind) & Kind.SEPARATOR
    return int(item.answer) if items[asked].kind & Kind.SEPARATOR and next_is_asked else 0


@rule
def contexts_after(items: Items, at: int) -> int:
    """Finds each place where a predicate of the term can start, and reads it."""
    left = kinds_until(items, at, -1, Kind.STOP | Kind.ANAPHOR | Kind.SEPARATOR)
    is_subject = _is_subject(items, at)
    # In "the cause of her anaemia is unclear", the predicate is another noun's.
    is_embedded = _is_embedded(items, at)
    place = start = after_term(items, at)
    found = words = passed = 0
    if items[place].gap <= 1:
        allowed = GONE | FAMILY if is_embedded and items[place].kind & AUXILIARY else EVERY
        found = 1 << predicate(items, place, True) & allowed
    while not items[place].kind & Kind.EDGE:
        item = items[place]
        words += item.gap
        if item.after == Context.SOMEONE_ELSE and _is_of_relative(passed, left):
            found |= FAMILY
        is_bare_cue = item.after and not follows(items, place, PREPOSITIONS | AUXILIARY)
        is_later = (place > start or item.gap > 1) and words <= LONGEST_SUBJECT
        is_its_verb = is_subject and not is_embedded and _is_one_subject(item.kind, passed)
        # As the last word is in "ASD and VSD repair".
        is_shared = item.kind & Kind.NOUN and not words and not passed & ~(Kind.JOINT | Kind.TERM)
        if is_later and (item.kind & AUXILIARY or is_bare_cue) and (is_its_verb or is_shared):
            found |= 1 << predicate(items, place, False)
        if (
            item.kind & (BREAK | Kind.ANAPHOR | Kind.DONE | Kind.PREPOSITION)
            and not items[place + 1].gap
        ):
            is_own = not passed & Kind.TERM or (
                (item.kind | items[place + 1].kind) & Kind.PLURAL and not passed & Kind.VERB
            )
            if is_own and not item.kind & (Kind.CLOSE | Kind.OR):
                allowed = _said_of_term(
                    items, place, start, words, passed, is_subject and not is_embedded
                )
                found |= 1 << predicate(items, place + 1, False) & allowed
        if item.kind & LINK:
            words = 0
        passed |= item.kind
        place += 1 + max(item.partner, 0)
    return found & ~1


@rule
def _said_of_term(
    items: Items, place: int, start: int, words: int, passed: int, is_subject: bool
) -> int:
    """The contexts that a predicate after item `place` can give a term, with no other between."""
    kind = items[place].kind
    is_next = not words and (place == start or (place == start + 1 and passed & Kind.COMMA))
    if kind & Kind.ANAPHOR:
        # "Which" takes the nearest noun; "it" and "this" open a clause of their own.
        opens_clause = not kind & Kind.PREPOSITION and follows(
            items, place, Kind.STOP | LINK | Kind.DEFINITE
        )
        return EVERY & ~(1 << Context.GENERIC) if is_next or opens_clause else GONE
    if kind & (Kind.PREPOSITION | Kind.DONE):
        is_procedure = items[place + 1].kind & Kind.NOUN and not passed & (Kind.HEAD | Kind.PLACE)
        return GONE if is_procedure and kind & Kind.DONE else 0
    if is_next:
        return EVERY
    # A second predicate: "was suspected but not confirmed", "found at birth and closed at four".
    return GONE | DENIALS if is_subject and passed & (Kind.BE | Kind.SEEN) else GONE


@rule
def _is_subject(items: Items, at: int) -> bool:
    """Whether no verb governs the term. After "..., and" a new subject can start."""
    place = at - 1
    while not items[place].kind & (Kind.STOP | Kind.SEPARATOR):
        kind = items[place].kind
        if kind & Kind.ANAPHOR and follows(items, place, Kind.VERB | Kind.SEEN | Kind.REPORT):
            return True
        if kind & Kind.JOINT and follows(items, place, Kind.COMMA):
            return True
        if kind & Kind.VERB:
            return bool(precedes(items, place, Kind.COMMA) or items[place + 1].kind & Kind.SEEN)
        place -= 1
    return True


@rule
def _is_embedded(items: Items, at: int) -> bool:
    place = at - 1
    while items[place].kind & _DETERMINERS and not items[place].kind & Kind.PREPOSITION:
        place -= 1
    return bool(items[place].kind & (Kind.PREPOSITION | Kind.OF | Kind.NOUN))


@rule
def _is_one_subject(verb: int, passed: int) -> bool:
    """Whether all that lies between a term and a verb belongs to one subject."""
    if passed & (Kind.STOP | Kind.VERB | Kind.PATIENT | Kind.ANAPHOR | Kind.DENIAL | Kind.NOT):
        return False
    if passed & (Kind.SEPARATOR | Kind.BE | Kind.SUBORDINATE | Kind.NOUN) or (
        passed & Kind.ASSERTING and passed & LINK
    ):
        return False
    if not passed & LINK:
        return bool(verb & Kind.BE or not passed & (Kind.PREPOSITION | Kind.TERM | Kind.DONE))
    if verb & Kind.PLURAL or passed & Kind.OR:
        return True
    return bool(passed & Kind.JOINT and not verb & Kind.SINGULAR and not passed & Kind.SEEN)


@rule
def _is_of_relative(passed: int, left: int) -> bool:
    """Whether "in his mother" ends the term's own phrase, or a list that the term is in."""
    if passed & (Kind.STOP | Kind.PATIENT | Kind.OPEN):
        return False
    if passed & LINK:
        return bool(passed & Kind.JOINT and not left & Kind.PATIENT and not passed & Kind.HEAD)
    return True
