"""How the reader is put to public corpora, for tests and benchmarks alike."""

import numpy as np
import pyarrow as pa
from sklearn.metrics import f1_score

from cohortml.phenotypes.definition import Phenotype
from cohortml.text.mentions.finder import MentionFinder
from cohortml.text.mentions.status import STATUS, Context, Status
from cohortml.text.mentions.terms import Terms

STAND_IN = "xfindingx"
FINDINGS = {
    "effusion": ["pleural effusion", "effusion", "pleural fluid"],
    "cardiomegaly": ["cardiomegaly", "enlarged (heart|cardiac silhouette)", "cardiac enlargement"],
    "atelectasis": ["atelectasis", "atelectatic", "collapse"],
}


def with_stand_in(marked):
    """Each (text, start, end), with one made-up term in the marked phrase's place."""
    return [
        f"{text[:start]}{STAND_IN.upper() if text[start].isupper() else STAND_IN} {text[end:]}"
        for text, start, end in marked
    ]


def contexts(marked):
    texts = with_stand_in(marked)
    found = MentionFinder([Terms(terms=(STAND_IN,))]).find(pa.array(texts))
    context = np.zeros(len(texts), int)
    context[found.note] = found.context
    return context


def negex_figures(rows):
    found = contexts(rows[["text", "start", "end"]].to_numpy())
    is_negated, is_resolved = STATUS[found] == Status.NEGATED, found == Context.RESOLVED
    return {
        "phrases": len(rows),
        "negation F1": f1_score(rows["negated"], is_negated),
        # The kit has no label for a finding that has gone, and calls it negated.
        "negation F1, resolved as negated": f1_score(rows["negated"], is_negated | is_resolved),
        "hypotheticals not affirmed": np.mean(
            STATUS[found[rows["hypothetical"] == 1]] > Status.AFFIRMED
        ),
    }


def finding(name):
    """A definition of one finding of Open-i's chest X-ray reports."""
    return Phenotype.model_validate(
        {
            "name": name,
            "title": name,
            "classes": ["present", "absent"],
            "code_sets": {"x_ray": [{"system": "ICD10CM", "codes": ["Z01.89"]}]},
            "candidates": {"codes": "x_ray"},
            "rule": [{"label": "absent"}],
            "concepts": {name: {"points_to": "present", "terms": FINDINGS[name]}},
        }
    )
