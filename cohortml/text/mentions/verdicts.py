"""What the rest of a sentence makes of a suspicion: it can confirm, dismiss or replace it."""

from cohortml.text.compiled import rule
from cohortml.text.mentions.cues import Kind
from cohortml.text.mentions.items import LINK, Items, follows, heads_term, kinds_until, precedes
from cohortml.text.mentions.status import DENIALS, SUSPICIONS, Context
from cohortml.text.mentions.table import Bytes

# More unknown words than this in a row are another matter.
LONGEST_STEP = 5
_END_OF_RESULT = Kind.STOP | Kind.PLACE | Kind.COMMA


@rule
def verdict(items: Items, at: int, is_past: bool) -> int:
    """What the rest of the sentence makes of a suspicion: "..., but the echo was normal"."""
    passed, place = 0, at + 1
    while not items[place].kind & Kind.EDGE and items[place].gap <= LONGEST_STEP:
        item = items[place]
        if item.kind & Kind.SEPARATOR and passed & Kind.STOP and item.gap > 2:
            # The label of another field.
            break
        is_own = not passed & Kind.TERM or item.kind & Kind.PLURAL or passed & Kind.PLURAL
        has_turned = passed & (Kind.CONTRAST | LINK | Kind.SEPARATOR | Kind.VERB | Kind.BE)
        near = kinds_until(items, place, -1, Kind.STOP | LINK | Kind.TERM)
        is_confirmed = item.kind & Kind.CONFIRMS and is_own and not heads_term(items, place)
        if is_confirmed and not near & (Kind.NOT | Kind.MODAL):
            return Context.FINDING.value
        is_contrast = passed & Kind.CONTRAST
        is_result = is_contrast or near & Kind.SHOWS or precedes(items, place, _END_OF_RESULT)
        is_dismissed = (
            (item.kind & Kind.DISMISSES and (is_past or is_contrast))
            or (item.kind & Kind.REASSURES and is_past and is_result and not near & Kind.NOT)
            or (is_own and is_contrast and _is_refuted(items, place, near))
        )
        if is_dismissed and has_turned and not near & Kind.MODAL:
            return Context.NEGATED.value
        passed |= item.kind
        place += 1
    return 0


@rule
def _is_refuted(items: Items, place: int, near: int) -> bool:
    """A denial without an object of its own: "which CT did not confirm", "MRI ruled it out"."""
    item = items[place]
    if not precedes(items, place, Kind.STOP | Kind.ANAPHOR | Kind.PLACE):
        return False
    if near & Kind.NOT:
        return bool(item.kind & (Kind.SHOWS | Kind.SEEN))
    return bool(item.after == Context.NEGATED)


@rule
def reconcile(items: Items, end: int, contexts: Bytes) -> None:
    """What the terms of one sentence say of each other."""
    term = -1
    for at in range(1, end):
        if not items[at].kind & Kind.TERM:
            continue
        term += 1
        if contexts[term] == Context.FINDING and _is_renamed(items, at):
            contexts[term] = Context.RETRACTED
        elif term and contexts[0] == Context.GENERIC and _defines(items, at):
            contexts[term] = Context.GENERIC
        elif 1 << contexts[term] & SUSPICIONS:
            is_former = kinds_until(items, at, -1, Kind.STOP | Kind.COMMA) & Kind.FORMER
            other = -1
            for place in range(1, end):
                if items[place].kind & Kind.TERM:
                    other += 1
                    is_same = items[place].concept == items[at].concept
                    if is_same and place > at and 1 << contexts[other] & DENIALS:
                        contexts[term] = Context.NEGATED
                    elif not is_same and is_former and contexts[other] == Context.FINDING:
                        contexts[term] = Context.RETRACTED


@rule
def _defines(items: Items, at: int) -> bool:
    """Whether the term says what an earlier one is: "an ASD is a hole between the atria"."""
    between = kinds_until(items, at, -1, Kind.TERM)
    is_particular = between & (Kind.STOP | Kind.PATIENT | Kind.PAST | Kind.SEEN)
    return bool(between & Kind.BE and not is_particular and not follows(items, at, Kind.DEFINITE))


@rule
def _is_renamed(items: Items, at: int) -> bool:
    """Whether the term is said to be another concept: "the ASD is a stretched PFO"."""
    verb = at + 1
    if not (precedes(items, at, Kind.SINGULAR) and precedes(items, verb, Kind.ARTICLE)):
        return False
    if not (follows(items, at, Kind.DEFINITE) and heads_term(items, verb)):
        return False
    while not items[verb].kind & Kind.TERM:
        verb += 1
    return bool(items[verb].concept != items[at].concept)
