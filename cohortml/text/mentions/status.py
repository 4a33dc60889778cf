"""What a note can say of a concept, and where it can say it."""

from enum import IntEnum


class Status(IntEnum):
    """When cues disagree the later status wins: "no family history of" is someone else's."""

    AFFIRMED = 0
    REPAIRED = 1
    UNCERTAIN = 2
    NEGATED = 3
    SOMEONE_ELSE = 4
    OTHER_MEANING = 5


class NoteSection(IntEnum):
    """What the nearest header above a mention announces."""

    BODY = 0
    CONCLUSION = 1
    PROBLEM_LIST = 2
    SURGICAL_HISTORY = 3
    QUESTION = 4
    NEGATIVES = 5
    FAMILY = 6
    LEAFLET = 7
    HISTORY = 8
