"""A reader who tries to solve a release for its hidden counts, by linear and integer programming.

Its unknowns are the numbers of patients of every kind, so it uses every relation between the tables.
"""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from tests.cohorts import CHD
from tests.published import SITES, make_patients, with_values

_VARIED = {
    "site": list(SITES),
    "sex": ["female", "male"],
    "year": ["2018", "2019"],
    "codes": ["asd", "no_chd"],
    "default": CHD.classes,
    "truth": ["unreviewed", *CHD.classes],
}
_KINDS = dict(zip(_VARIED, np.array(list(product(*_VARIED.values()))).T, strict=True))
_REVIEWED = _KINDS["truth"] != "unreviewed"
_KINDS["label"] = np.where(_REVIEWED, _KINDS["truth"], _KINDS["default"])
_KEYS = {
    "case_counts": ("label", "year", "stratifier", "stratum"),
    "ppv_report": ("model", "label", "stratifier", "stratum"),
    "confusion_matrix": ("model", "true_label", "predicted_label"),
    "cohort_characteristics": ("compared_by", "group_name", "variable", "level"),
    "attrition": ("step",),
}


def simple_patients(size, seed, **options):
    """Patients who differ only in what the reader's unknowns tell apart."""
    same = {"race": "white", "age_group": "<1", "isolated": True, "note_count": 1}
    patients = make_patients(size, seed, **options)
    return with_values(patients, **{name: [value] * size for name, value in same.items()})


def _is(attribute, *values):
    """The kinds of patient with one of the values. An attribute that never varies is everyone's."""
    return np.isin(_KINDS[attribute], values) if attribute in _KINDS else np.ones_like(_REVIEWED)


def _counted(table, row):
    """The kinds of patient that each of the row's counts is of."""
    if table == "attrition":
        return {"patients": _is("all")} if row["step"] == "Candidates" else {}
    if table == "confusion_matrix":
        return {"n": _is("truth", row["true_label"]) & _is(row["model"], row["predicted_label"])}
    if table == "cohort_characteristics":
        if row["compared_by"] == "origin" or row["variable"] == "age":
            return {}
        return {
            "n": _is(row["compared_by"], row["group_name"]) & _is(row["variable"], row["level"])
        }
    group, side = _is(row["stratifier"], row["stratum"]), CHD.sides[row["label"]]
    true = _is("truth", *side)
    if table == "ppv_report":
        group, called = group & _REVIEWED, _is(row["model"], *side)
        cells = {
            "tp": true & called,
            "fp": ~true & called,
            "fn": true & ~called,
            "tn": ~true & ~called,
        }
        return {"n": group} | {name: group & cell for name, cell in cells.items()}
    group = group & _is("year", str(row["year"])) if row["year"] else group
    return {
        "candidates": group,
        "coded": group & _is("codes", *side),
        "classified": group & _is("default", *side),
        "reviewed": group & _REVIEWED,
        "confirmed": group & true,
    }


def read(tables, release=None):
    """The least, the most and the truth of every count. The reader knows which rows a release has left out.

    Without `release`: what redacting 1 to 10, and rounding to the nearest 5, would have told.
    """
    facts = {}
    for table, keys in _KEYS.items():
        shown = {tuple(map(row.get, keys)): row for row in (release or tables)[table]}
        for row in tables[table]:
            for column, kinds in _counted(table, row).items():
                n = shown.get(tuple(map(row.get, keys)), {}).get(column)
                if release:
                    # A row left out says only that its group is hidden, and so are its parts.
                    least, most = (0, 14) if n is None else (n - 4, n + 4)
                elif n > 10:
                    least, most = max(5 * round(n / 5) - 2, 11), 5 * round(n / 5) + 2
                else:
                    least, most = (1, 10) if n else (0, 0)
                known = facts.get(kinds.tobytes(), (least, most))
                facts[kinds.tobytes()] = max(least, known[0]), min(most, known[1]), row[column]
    return facts


def pinned(first, second=None):
    """A value from 1 to 10 that a hidden count, or a gain between two releases, must have; or None.

    The reader knows that patients were only added, and that a figure which changed gained some.
    """
    none = bytes(len(_REVIEWED))
    facts = {kinds + none: (least, most) for kinds, (least, most, _) in first.items()}
    for kinds, (least, most, true) in (second or {}).items():
        facts[kinds + kinds] = (least, most)
        *limits, true_before = first.get(kinds, (least, most, true))
        # A figure that was capped at its total can change by itself. The reader is told which.
        facts[none + kinds] = (int(limits != [least, most] and true != true_before), np.inf)
    rows = np.array([np.frombuffer(kinds, bool) for kinds in facts], float)
    rows = rows if second else rows[:, : len(none)]
    known = LinearConstraint(sparse.csr_array(rows), *np.transpose(list(facts.values())))

    least, most = np.full(len(rows), np.inf), np.zeros(len(rows))

    def solve(costs, *more):
        """Widen what each count has been seen to be. Two releases are too slow in whole numbers."""
        found = milp(costs, constraints=[known, *more], integrality=int(second is None))
        assert found.status in (0, 2), "the solver gave up"
        if found.success:
            np.minimum(least, np.ceil(rows @ found.x - 1e-6), out=least)
            np.maximum(most, np.floor(rows @ found.x + 1e-6), out=most)
        return found.success

    def suspects():
        return (least >= most) & (least >= 1) & (most <= 10)

    free = np.zeros(rows.shape[1])
    assert solve(free), "a release must not contradict itself"
    for at, row in enumerate(rows):
        while suspects()[at]:
            # Moving the other suspects too saves solutions.
            push = suspects() @ rows if second else free
            lower = LinearConstraint(row, ub=least[at] - 1)
            higher = LinearConstraint(row, lb=most[at] + 1)
            if not solve(push, lower) and not solve(-push, higher):
                return int(least[at])
    return None
