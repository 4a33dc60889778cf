"""What a note can say of a concept, and where it can say it."""

from enum import IntEnum

import numpy as np


class Status(IntEnum):
    """A mention's assertion status, as users see it."""

    AFFIRMED = 0
    REPAIRED = 1
    UNCERTAIN = 2
    NEGATED = 3
    SOMEONE_ELSE = 4
    OTHER_MEANING = 5


class Context(IntEnum):
    """Why a term is there. When cues disagree the later wins: "no family history of" is theirs."""

    NONE = 0
    FINDING = 1
    REPAIRED = 2
    # Gone by itself, so the patient had it.
    RESOLVED = 3
    PROBABLE = 4
    POSSIBLE = 5
    # The reason for a test or a referral.
    INDICATION = 6
    # A risk, a condition or a return precaution.
    HYPOTHETICAL = 7
    # Teaching material, about the condition and not the patient.
    GENERIC = 8
    NEGATED = 9
    # A diagnosis that was withdrawn, or replaced by another.
    RETRACTED = 10
    SOMEONE_ELSE = 11
    OTHER_MEANING = 12


_CONTEXTS = {
    Status.REPAIRED: (Context.REPAIRED, Context.RESOLVED),
    Status.UNCERTAIN: tuple(map(Context, range(Context.PROBABLE, Context.GENERIC + 1))),
    Status.NEGATED: (Context.NEGATED, Context.RETRACTED),
    Status.SOMEONE_ELSE: (Context.SOMEONE_ELSE,),
    Status.OTHER_MEANING: (Context.OTHER_MEANING,),
}
# By Context.
STATUS = np.array(
    [next((s for s, own in _CONTEXTS.items() if c in own), Status.AFFIRMED) for c in Context],
    np.uint8,
)


def _set_of(*contexts: Context) -> int:
    return sum(1 << context for context in contexts)


# Sets of contexts, as bits.
EVERY = _set_of(*Context)
GONE = _set_of(Context.REPAIRED, Context.RESOLVED)
HEDGES = _set_of(Context.PROBABLE, Context.POSSIBLE)
UNREAL = _set_of(Context.INDICATION, Context.HYPOTHETICAL, Context.GENERIC)
SUSPICIONS = HEDGES | _set_of(Context.INDICATION)
CONDITIONAL = _set_of(Context.HYPOTHETICAL)
DENIALS = _set_of(Context.NEGATED, Context.RETRACTED)
FAMILY = _set_of(Context.SOMEONE_ELSE)


class Size(IntEnum):
    UNSTATED = 0
    TRIVIAL = 1
    SMALL = 2
    # Moderate, or more.
    LARGE = 3


class NoteSection(IntEnum):
    """What the nearest header above a mention announces."""

    BODY = 0
    CONCLUSION = 1
    PROBLEM_LIST = 2
    SURGICAL_HISTORY = 3
    INDICATION = 4
    NEGATIVES = 5
    FAMILY = 6
    EDUCATION = 7
    HISTORY = 8
    DIFFERENTIAL = 9
    RESOLVED = 10
