"""What a predicate says of its subject, once its auxiliaries, "not" and modals are allowed for."""

from cohortml.text.compiled import rule
from cohortml.text.mentions.cues import Kind
from cohortml.text.mentions.items import BREAK, PREPOSITIONS, Items, heads_term, precedes
from cohortml.text.mentions.status import GONE, HEDGES, Context

AUXILIARY = Kind.BE | Kind.MODAL | Kind.NOT


@rule
def predicate(items: Items, place: int, is_next: bool) -> int:
    """The context that the words from `place` give their subject: "has not yet been excluded"."""
    start, auxiliaries, words = place, 0, 0
    while not items[place].after and not items[place].kind & Kind.SEEN:
        kind = items[place].kind
        if not kind & (AUXILIARY | Kind.FILLER) and not (kind & Kind.DONE and auxiliaries):
            return 0
        auxiliaries |= kind
        place += 1
        words += items[place].gap
        if words > 1 + (auxiliaries & Kind.NOT > 0):
            return 0
    if items[place].kind & Kind.SHOWS and items[place + 1].after and not items[place + 1].gap:
        # "Is considered resolved".
        place += 1
    item, cue = items[place], items[place].after
    if item.kind & Kind.COMPOUND:
        return int(cue) if is_next and place == start and not item.gap else 0
    if not _is_predicate(items, place, auxiliaries):
        return 0
    is_denied, is_modal = auxiliaries & Kind.NOT, auxiliaries & Kind.MODAL
    if not cue:
        if is_denied:
            return Context.NEGATED.value
        return Context.POSSIBLE.value if is_modal else 0
    if 1 << cue & GONE:
        return 0 if is_denied or is_modal else int(cue)
    if cue == Context.NEGATED and (is_denied or is_modal):
        return Context.POSSIBLE.value
    if is_denied:
        return Context.NEGATED.value if 1 << cue & HEDGES else 0
    return int(cue)


@rule
def _is_predicate(items: Items, place: int, auxiliaries: int) -> bool:
    """Whether the cue speaks of what precedes it, unlike those of "ASD, possible VSD"."""
    item = items[place]
    if item.kind & Kind.BETWEEN:
        return True
    if item.kind & Kind.REPLACES:
        return bool(precedes(items, place, Kind.ARTICLE | Kind.STOP) or heads_term(items, place))
    if item.kind & Kind.NOUN:
        return not item.gap and not (item.before and heads_term(items, place))
    if item.after == Context.GENERIC:
        return bool(auxiliaries & Kind.BE or not item.gap) and not auxiliaries & Kind.PAST
    if 1 << item.after & HEDGES and precedes(items, place, Kind.PREPOSITION | Kind.MODAL | Kind.BE):
        # "Is likely due to a virus" doubts the cause.
        return not item.kind & Kind.CLAUSE
    if not item.after or (not item.before and not 1 << item.after & HEDGES):
        return True
    if heads_term(items, place):
        return False
    ends = precedes(items, place, BREAK | PREPOSITIONS | Kind.PAST | Kind.FILLER)
    # "Is likely small" and "was considered mild" hedge something else.
    is_adverb = item.kind & (Kind.CLAUSE | Kind.SHOWS) and item.after != Context.NEGATED
    return bool(ends or 1 << item.after & GONE or (auxiliaries & Kind.BE and not is_adverb))
