"""Words that are too common to tell texts apart."""

import runpy
from functools import cache
from importlib.metadata import distribution


@cache
def english_stop_words() -> frozenset[str]:
    """scikit-learn's list. It holds "no" and "not"."""
    # Located rather than imported: the package takes a second to load.
    file = distribution("scikit-learn").locate_file("sklearn/feature_extraction/_stop_words.py")
    return frozenset(runpy.run_path(str(file))["ENGLISH_STOP_WORDS"])
