"""What the classifier sees and says. Fitting it and using it both go through here."""

import tomllib
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cohortml.text.mentions.cues import Kind, shared_cues
from cohortml.text.mentions.status import Context

Singles = NDArray[np.float32]

WEIGHTS = Path(__file__).with_name("classifier.npz")
# How many words of its sentence are read on each side of a term.
WINDOW = 32
# The first words of a vocabulary: any unknown word, and any that starts with a digit.
UNKNOWN, NUMBER = 0, 1
SHORTEST_INFLECTED = 4
# The classes, each as the contexts that it covers. It overrules the rules with the first.
CLASSES = {
    "affirmed": (Context.FINDING,),
    "historical": (Context.RESOLVED, Context.REPAIRED),
    "uncertain": (Context.POSSIBLE, Context.PROBABLE),
    "hypothetical": (Context.HYPOTHETICAL, Context.INDICATION, Context.GENERIC),
    "negated": (Context.NEGATED, Context.RETRACTED),
    "family": (Context.SOMEONE_ELSE,),
}
# The first classes say that the patient has it, had it or may have it.
SAYS_PRESENT = 3
CONTEXT_OF_CLASS = np.array([contexts[0] for contexts in CLASSES.values()], np.uint8)
# By Context; -1 for one that is not the classifier's to judge.
CLASS_OF_CONTEXT = np.array(
    [next((n for n, own in enumerate(CLASSES.values()) if c in own), -1) for c in Context]
)


@cache
def word_families() -> dict[str, int]:
    """The family of each word and of its regular inflections, counted from 1."""
    text = Path(__file__).with_name("families.toml").read_text(encoding="utf-8")
    families: dict[str, int] = {}
    for family, words in enumerate(tomllib.loads(text).values(), 1):
        for word in words.split():
            families.setdefault(word, family)
    for word, family in list(families.items()):
        if len(word) >= SHORTEST_INFLECTED:
            stem, plural = word.removesuffix("e"), word[:-1] + "i" if word[-1] == "y" else word
            for form in (f"{word}s", f"{plural}es", f"{stem}ed", f"{stem}ing", f"{word}ly"):
                families.setdefault(form, family)
            if plural != word:
                families.setdefault(f"{plural}ed", family)
    return families


def cue_traits() -> Singles:
    """For each entry of the cue table: its kinds and contexts, as 0 or 1. A term has none."""
    items, one_hot = shared_cues().items, np.eye(len(Context))[:, 1:]
    kinds = items["kind"][:, None] & np.array(list(Kind)) != 0
    sides = [one_hot[items[side]] for side in ("before", "after", "answer")]
    traits = np.column_stack([kinds, *sides, items["header"] >= 0]).astype(np.float32)
    traits[0] = 0
    return traits
