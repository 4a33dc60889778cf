"""Which cues before a term reach it. ConText's idea, with clauses and lists to end a scope."""

from cohortml.text.compiled import rule
from cohortml.text.mentions.cues import Kind
from cohortml.text.mentions.items import (
    BREAK,
    LINK,
    PREPOSITIONS,
    SIZES,
    Items,
    follows,
    kinds_until,
    precedes,
)
from cohortml.text.mentions.lists import past_bare_link, past_link
from cohortml.text.mentions.status import (
    CONDITIONAL,
    DENIALS,
    EVERY,
    FAMILY,
    GONE,
    HEDGES,
    UNREAL,
    Context,
)

# How many unknown words may lie between a cue and its term. Each item of a list counts afresh.
REACH, REPAIR_REACH, SHORT_REACH, FAMILY_REACH = 7, 4, 3, 12
_END_OF_LIST = Kind.STOP | Kind.VERB | Kind.DENIAL | Kind.PATIENT
_NOUN_PHRASE = Kind.TERM | Kind.ARTICLE | Kind.DEFINITE | Kind.ANY | Kind.HEAD | SIZES


@rule
def contexts_before(items: Items, at: int) -> int:
    """Walks left from the term. What it passes narrows the set of contexts that can reach."""
    # `loosely` is for cues of the kind `list`, and `reachable` for the others.
    found, reachable, loosely = 0, EVERY, EVERY
    # Unknown words and kinds since the last comma or conjunction, and all kinds so far.
    words = phrase = passed = 0
    is_definite = has_own_cue = False
    ends_in_or = kinds_until(items, at, 1, _END_OF_LIST) & Kind.OR
    # "I do not think the ASD needs closing" is about something else that is said of it.
    has_predicate = precedes(items, at, Kind.VERB | Kind.PLANNED) and not precedes(
        items, at + 1, Kind.SEEN | Kind.FILLER
    )
    place = at
    while True:
        words += items[place].gap
        place -= 1
        kind, cue = items[place].kind, items[place].before
        if items[place].partner < 0:
            place += items[place].partner
            continue
        open_to = loosely if kind & Kind.LIST else reachable & loosely
        is_partial = kind & Kind.DENIAL or (kind & Kind.NOT and (passed & Kind.OF or has_predicate))
        is_presupposed = is_definite and (is_partial or 1 << cue & (HEDGES | UNREAL))
        if (
            cue
            and open_to >> cue & 1
            and not is_presupposed
            and _reaches(items, place, at, words, passed)
        ):
            found |= 1 << _with_polarity(items, place)
        if kind & Kind.STOP or (
            items[place].header >= 0 and precedes(items, place, Kind.SEPARATOR)
        ):
            return found & ~1

        in_or_list = (kind | passed | ends_in_or) & Kind.OR > 0
        if kind & LINK:
            loosely &= past_link(items, at, place, words, phrase, passed, in_or_list, has_own_cue)
            if not in_or_list:
                reachable &= past_bare_link(items, place, words, phrase, passed)
            words = phrase = 0
        else:
            loosely &= _past_item(items, place, phrase, passed, in_or_list)
            if kind & Kind.EXAMPLES:
                words, reachable = 0, EVERY
            is_own = words <= 2 and not passed & (PREPOSITIONS | Kind.HEAD | BREAK | Kind.VERB)
            is_definite |= is_own and kind & Kind.DEFINITE > 0
            has_own_cue |= 1 << cue & (DENIALS | GONE | UNREAL) > 0
            phrase |= kind | Kind.ASSERTING if 1 << cue & HEDGES else kind
        passed |= kind


@rule
def _past_item(items: Items, place: int, phrase: int, passed: int, in_or_list: bool) -> int:
    """The contexts whose cues reach across an item that is no comma or conjunction."""
    kind, previous = items[place].kind, items[place - 1]
    cue = 0 if items[place].gap else previous.before
    open_to = EVERY & ~FAMILY if kind & (Kind.PATIENT | Kind.REPORT) else EVERY
    is_given = kind & Kind.KNOWN and not (kind & Kind.HEAD or cue or previous.kind & Kind.OR)
    if is_given or (kind & Kind.NOUN and items[place].before):
        return open_to & (FAMILY | GONE)
    # A colon ends a scope, but not in "negative for: ASD".
    if kind & Kind.SEPARATOR and not (cue and (previous.kind & Kind.LIST or not previous.answer)):
        return open_to & (FAMILY | CONDITIONAL | 1 << Context.GENERIC)
    # So does a preposition, but not one of the cue's own: "likely due to", "not diagnosed with".
    if not kind & Kind.PREPOSITION or kind & Kind.SHOWS or 1 << cue & HEDGES:
        return open_to
    # Nor one within an earlier item of a list: "no pain with exertion or cough".
    is_earlier = passed & LINK and not phrase & (Kind.TERM | Kind.DEFINITE)
    if passed & Kind.EXAMPLES or (is_earlier and in_or_list):
        return open_to
    return open_to & (FAMILY | (CONDITIONAL if is_earlier or in_or_list else 0))


@rule
def _reaches(items: Items, place: int, at: int, words: int, passed: int) -> bool:
    item, cue = items[place], items[place].before
    if precedes(items, place, LINK) and not item.kind & Kind.LIST and cue != Context.SOMEONE_ELSE:
        # It answers what came before: "VSD: no, ASD".
        return False
    is_passive = item.after and precedes(items, place, PREPOSITIONS | LINK | Kind.OPEN | Kind.VERB)
    if is_passive and not item.kind & Kind.CLAUSE and cue != Context.SOMEONE_ELSE:
        # "VSD was excluded on echo", unlike "likely due to".
        return False
    if item.kind & Kind.ADJACENT:
        is_modified = item.kind & Kind.SEPARATOR and not passed & ~SIZES & ~Kind.ASSERTING
        return bool(words <= 1 if is_modified else not words and place == at - 1)
    if item.kind & Kind.SHORT and words > SHORT_REACH:
        return False
    if cue == Context.SOMEONE_ELSE:
        return bool(words <= FAMILY_REACH and _is_experiencer(items, place, words, passed))
    if words > (REPAIR_REACH if 1 << cue & GONE else REACH):
        return False
    if cue == Context.RETRACTED and passed & Kind.PLACE:
        # "Revised from syncope to epilepsy".
        return False
    if item.kind & Kind.NOT:
        return bool(passed & Kind.ANY or _denies_object(items, place))
    return bool(item.kind & Kind.CLAUSE or not passed & Kind.VERB)


@rule
def _is_experiencer(items: Items, place: int, words: int, passed: int) -> bool:
    """Whether a relative has the condition, and is not a companion or a witness."""
    if items[place].kind & (Kind.LIST | Kind.SHORT):
        return True
    owner = place - 1
    while items[owner].kind & (Kind.DEFINITE | Kind.ARTICLE | Kind.JOINT | Kind.FILLER) or (
        items[owner].before == Context.SOMEONE_ELSE
    ):
        owner -= 1
    if items[owner].kind & Kind.PATIENT and precedes(items, owner, Kind.JOINT):
        # "She and her sister have".
        return False
    is_object = items[owner].kind & (Kind.PREPOSITION | Kind.PLACE | Kind.REPORT | Kind.SHOWS)
    if is_object and not items[owner].kind & Kind.VERB:
        # Only "born to a mother with ASD" and "lives with his wife, who has" go on about them.
        following = place + 1 + precedes(items, place, Kind.COMMA)
        return bool(not items[following].gap and items[following].kind & Kind.PREPOSITION)
    links = Kind.VERB | Kind.PREPOSITION | Kind.SEPARATOR | Kind.HEAD | Kind.NOUN | Kind.DONE
    return bool(passed & links or not (words > 1 or passed & (Kind.ARTICLE | Kind.DEFINITE | LINK)))


@rule
def _denies_object(items: Items, place: int) -> bool:
    """Whether "not" bears on what follows: "not an ASD" and "did not show", but not "not treat"."""
    place += 1
    if items[place].partner > 0:
        place += items[place].partner + 1
    while items[place].kind & (Kind.FILLER | Kind.BE) and not items[place].kind & Kind.SHOWS:
        if items[place].gap:
            return False
        place += 1
    item = items[place]
    if item.kind & (Kind.SHOWS | Kind.SEEN) or 1 << item.before & HEDGES:
        return bool(item.gap <= 1)
    return bool(item.kind & _NOUN_PHRASE and item.gap <= (1 if item.kind & Kind.TERM else 0))


@rule
def _with_polarity(items: Items, place: int) -> int:
    """A cue's context, given a "not" or a modal before it: "has not excluded", "not repaired"."""
    cue, previous = items[place].before, place
    while follows(items, previous, Kind.FILLER | Kind.BE) and not follows(
        items, previous, Kind.NOT
    ):
        previous -= 1
    if follows(items, previous, Kind.NOT | Kind.MODAL | Kind.DENIAL) and 1 << cue & GONE:
        return 0
    if follows(items, previous, Kind.NOT) and cue == Context.NEGATED:
        return Context.POSSIBLE.value
    return int(cue)
