"""Each term's context, from the cues that reach it, the rest of its sentence and its section."""

import numpy as np

from cohortml.text.compiled import rule
from cohortml.text.mentions.after import answer, contexts_after
from cohortml.text.mentions.before import contexts_before
from cohortml.text.mentions.cues import Kind
from cohortml.text.mentions.items import (
    BREAK,
    LINK,
    SIZES,
    Items,
    after_term,
    follows,
    kinds_around,
    kinds_until,
    precedes,
)
from cohortml.text.mentions.sentences import LONGEST_SENTENCE
from cohortml.text.mentions.status import (
    DENIALS,
    EVERY,
    FAMILY,
    GONE,
    HEDGES,
    SUSPICIONS,
    Context,
    NoteSection,
)
from cohortml.text.mentions.verdicts import verdict

_IMPLIED = {
    NoteSection.SURGICAL_HISTORY: Context.REPAIRED,
    NoteSection.RESOLVED: Context.RESOLVED,
    NoteSection.DIFFERENTIAL: Context.POSSIBLE,
    NoteSection.INDICATION: Context.INDICATION,
    NoteSection.EDUCATION: Context.GENERIC,
    NoteSection.NEGATIVES: Context.NEGATED,
    NoteSection.FAMILY: Context.SOMEONE_ELSE,
}
SECTION_CONTEXT = np.array([_IMPLIED.get(section, Context.NONE) for section in NoteSection])
# What ties a clause to this patient.
_PARTICULAR = Kind.PATIENT | Kind.PAST | Kind.KNOWN | Kind.RECALLS


@rule
def context_of(items: Items, at: int, section: int, is_teaching: bool) -> int:
    found, answered = contexts_before(items, at), answer(items, at)
    if answered == Context.FINDING and precedes(items, at, Kind.SEEN):
        # "No rubs or gallops present".
        answered = 0
    found = found & FAMILY | 1 << answered if answered else found | contexts_after(items, at)
    clause, left = kinds_around(items, at, Kind.STOP), kinds_until(items, at, -1, Kind.STOP)
    phrase = kinds_until(items, at, -1, Kind.STOP | LINK | Kind.VERB | Kind.PREPOSITION | Kind.OF)

    is_procedure = clause & Kind.NOUN
    # "Once the ASD is closed".
    is_awaited = (
        follows(items, at, Kind.DEFINITE)
        and follows(items, at - 1, Kind.SUBORDINATE)
        and items[at - 2].kind & Kind.MODAL
        and not clause & Kind.PAST
    )
    if is_awaited or (is_procedure and _is_planned(items, at)):
        found &= ~GONE
    if not found and _is_bygone(items, at):
        found = 1 << Context.RESOLVED
    if precedes(items, at, Kind.NOUN) and kinds_until(items, at, 1, BREAK) & Kind.PLANNED:
        # "No ASD closure is planned" denies the procedure.
        found &= ~(1 << Context.NEGATED)
    if (
        is_procedure or phrase & Kind.KNOWN or precedes(items, at, Kind.KNOWN)
    ) and not found & HEDGES:
        # "Referred for ASD closure" asks no question.
        found &= ~(1 << Context.INDICATION)
    if found >> Context.NEGATED & 1 and _was_there(items, at, phrase, clause):
        found = found & ~DENIALS | 1 << Context.RESOLVED
    if left & Kind.CONFIRMS and phrase & Kind.DEFINITE and not left & (Kind.NOT | Kind.MODAL):
        found &= ~HEDGES
    if not left & (Kind.DENIAL | Kind.NOT | Kind.EXAMPLES) and _is_alternative(items, at):
        found |= 1 << Context.POSSIBLE

    if clause & _PARTICULAR or phrase & Kind.DEFINITE:
        found &= EVERY if left & Kind.LIST else ~(1 << Context.GENERIC)
    elif not found & DENIALS and _is_generic(items, at, clause, is_teaching):
        found |= 1 << Context.GENERIC

    implied = SECTION_CONTEXT[section]
    if implied and _section_holds(items, at, implied, found):
        found |= 1 << implied
    if found & SUSPICIONS and not found & (DENIALS | FAMILY):
        is_past = found >> Context.INDICATION & 1 or clause & (Kind.PAST | Kind.FORMER)
        outcome = verdict(items, at, is_past > 0)
        found = found & ~SUSPICIONS | 1 << outcome if outcome else found
    context = Context.SOMEONE_ELSE.value
    while context > Context.FINDING and not found >> context & 1:
        context -= 1
    return context


@rule
def _was_there(items: Items, at: int, phrase: int, clause: int) -> bool:
    """Whether what is denied was seen before: "no longer", "the previously noted ASD"."""
    is_earlier = phrase & Kind.EARLIER or (
        phrase & Kind.DEFINITE and precedes(items, at, Kind.EARLIER)
    )
    has_ceased = clause & Kind.CEASED and not clause & Kind.DENIAL
    return bool(is_earlier or has_ceased or kinds_until(items, at, 1, BREAK) & Kind.CEASED)


@rule
def _is_bygone(items: Items, at: int) -> bool:
    """Whether it is over: "had seizures as a child", unlike "developed seizures as a child"."""
    place = after_term(items, at)
    place += items[place].kind & (Kind.SEPARATOR | Kind.OPEN) > 0 and not items[place].gap
    if items[place].gap or not items[place].kind & Kind.YOUTH:
        return False
    rest = kinds_until(items, place, 1, 0)
    if rest & (Kind.ASSERTING | Kind.NOT | Kind.KNOWN):
        # "..., still on treatment", "..., never repaired".
        return False
    place = at - 1
    while not items[place].kind & (Kind.STOP | Kind.VERB | Kind.PREPOSITION | Kind.SEEN):
        place -= 1
    return bool(items[place].kind & (Kind.STOP | Kind.DONE) and not items[place].kind & Kind.NOUN)


@rule
def _is_generic(items: Items, at: int, clause: int, is_teaching: bool) -> bool:
    """Whether a clause is about the condition: "in general, ...", or "an ASD is a ..."."""
    before, after = (
        kinds_until(items, at, -1, 0),
        kinds_until(items, at, 1, Kind.STOP | Kind.SUBORDINATE | Kind.COMMA)
        | kinds_until(items, at, 1, Kind.STOP | Kind.ANAPHOR),
    )
    if (before | after) & Kind.GENERIC:
        return True
    if is_teaching and clause & Kind.VERB and not clause & Kind.SEEN:
        return True
    verb = after_term(items, at)
    is_indefinite = follows(items, at, Kind.ARTICLE) and follows(
        items, at - 1, Kind.STOP | Kind.ANAPHOR
    )
    item = items[verb]
    is_copula = item.kind & Kind.SINGULAR and precedes(items, verb, Kind.ARTICLE)
    is_capable = item.kind & Kind.MODAL or item.before == Context.HYPOTHETICAL
    return bool(is_indefinite and not item.gap and (is_copula or is_capable))


@rule
def _is_planned(items: Items, at: int) -> bool:
    """Whether the nearest word that dates the term's procedure puts it in the future."""
    nearest, is_planned = LONGEST_SENTENCE, False
    for step in (-1, 1):
        place = at + step
        while not items[place].kind & (Kind.STOP | Kind.COMMA):
            item = items[place]
            is_done = item.kind & Kind.DONE or (
                1 << item.after & GONE and not item.kind & Kind.NOUN
            )
            # "No ASD closure" has not happened; "ASD closure and no shunt" has.
            is_plan = item.kind & Kind.PLANNED and not (step > 0 and item.kind & Kind.DENIAL)
            if (is_done or is_plan) and abs(place - at) < nearest:
                nearest, is_planned = abs(place - at), not is_done
            place += step
    return is_planned


@rule
def _section_holds(items: Items, at: int, implied: int, found: int) -> bool:
    """Whether the sentence says nothing against what its header implies."""
    left = kinds_until(items, at, -1, Kind.EDGE)
    if implied == Context.SOMEONE_ELSE:
        return not left & Kind.PATIENT
    if found & ~HEDGES:
        return False
    if implied == Context.GENERIC:
        phrase = kinds_until(items, at, -1, Kind.STOP | LINK)
        return not (phrase & Kind.PATIENT and phrase & Kind.VERB)
    clause = kinds_around(items, at, Kind.STOP)
    if implied == Context.INDICATION and (clause & (Kind.KNOWN | Kind.NOUN) and not found):
        return False
    return not (left & Kind.PATIENT or (clause & Kind.VERB and not found))


@rule
def _is_alternative(items: Items, at: int) -> bool:
    """As both terms are in "PFO or small ASD"."""
    for step in (-1, 1):
        place, words, has_or = at + step, 0, False
        while True:
            kind = items[place].kind
            words += items[place + (step < 0)].gap
            has_or |= kind & Kind.OR > 0
            if kind & Kind.TERM and has_or and words <= 2:
                return True
            if kind & Kind.TERM or not kind & (Kind.OR | Kind.ARTICLE | Kind.FILLER | SIZES):
                break
            place += step
    return False
