"""A reader who tries to solve a release for its hidden counts, by linear and integer programming.

Its unknowns are the numbers of patients of every kind, so it uses every relation between the tables.
Rates add the counts behind incidence and prevalence. A rate times its denominator is that count again.
"""

from datetime import date
from itertools import product

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from tests.cohorts import CHD
from tests.published import SITES, make_patients, results_of, with_values

_VARIED = {
    "site": list(SITES),
    "sex": ["female", "male"],
    # The years of the first code, of the index date and of the last visit.
    "course": ["2018 2018 2018", "2018 2018 2019", "2018 2019 2019", "2019 2019 2019"],
    "codes": ["asd", "no_chd"],
    "default": CHD.classes,
    "truth": ["unreviewed", *CHD.classes],
}
_KINDS = dict(zip(_VARIED, np.array(list(product(*_VARIED.values()))).T, strict=True))
_DAYS = ("first_date", "index_date", "last_seen")
_FIRST, _INDEX, _LAST = np.array([course.split() for course in _KINDS["course"]], int).T
_REVIEWED = _KINDS["truth"] != "unreviewed"
_KINDS["label"] = np.where(_REVIEWED, _KINDS["truth"], _KINDS["default"])
_KEYS = {
    "case_counts": ("label", "year", "stratifier", "stratum"),
    "ppv_report": ("model", "label", "stratifier", "stratum"),
    "confusion_matrix": ("model", "true_label", "predicted_label"),
    "cohort_characteristics": ("compared_by", "group_name", "variable", "level"),
    "attrition": ("step",),
    "rates": ("label", "measure", "first_year", "last_year", "stratifier", "stratum"),
}
PERSONS = [
    {"year": year, "kind": "population", "persons": 20_001, "site": site, "sex": sex}
    for year, site, sex in product((2018, 2019), SITES, _VARIED["sex"])
]


def simple_patients(size, seed, **options):
    """Patients who differ only in what the reader's unknowns tell apart."""
    same = {"race": "white", "age_group": "<1", "isolated": True, "note_count": 1}
    patients = make_patients(size, seed, **options)
    columns = {name: [value] * size for name, value in same.items()}
    courses = np.random.default_rng([seed, 2]).choice(
        _VARIED["course"], size, p=[0.3, 0.2, 0.05, 0.45]
    )
    for at, name in enumerate(_DAYS):
        columns[name] = [date(int(course.split()[at]), 6, 1) for course in courses]
    # Babies in every year, so that no age band tells more.
    return with_values(patients, **columns, birth_date=[date(2019, 1, 1)] * size)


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
    if table == "rates":
        if row["coded"] is None:
            return {}
        years = np.arange(row["first_year"], row["last_year"] + 1)[:, None]
        times = {
            "incidence": (years == _FIRST) & (years == _INDEX),
            "period_prevalence": (years >= _FIRST) & (years <= _LAST),
            "birth_prevalence": np.zeros((1, len(group))),
        }[row["measure"]].sum(axis=0)
        return {"coded": (times * (group & _is("codes", *side))).astype(np.int8)}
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
    group = group & (row["year"] == _INDEX) if row["year"] else group
    return {
        "candidates": group,
        "coded": group & _is("codes", *side),
        "classified": group & _is("default", *side),
        "reviewed": group & _REVIEWED,
        "confirmed": group & true,
    }


def results(patients):
    return results_of(patients, denominators=PERSONS)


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
                    least, most = (
                        (0, 15 * int(max(kinds.max(), 1)) - 1) if n is None else (n - 4, n + 4)
                    )
                elif n > 10:
                    least, most = max(5 * round(n / 5) - 2, 11), 5 * round(n / 5) + 2
                else:
                    least, most = (1, 10) if n else (0, 0)
                known = facts.get(kinds.tobytes(), (least, most))
                facts[kinds.tobytes()] = max(least, known[0]), min(most, known[1]), row[column]
    return facts


def census(*groups):
    """The true number of each kind, among the first release's patients and then those added."""
    return np.concatenate([*map(_census, groups)])


def _census(patients):
    number = {kind: at for at, kind in enumerate(product(*_VARIED.values()))}
    kinds = [
        (
            *(row["site"], row["sex"]),
            " ".join(str(row[day].year) for day in _DAYS),
            *(row["rule_label"], row["model_label"]),
            row["truth"] if row["sampled"] else "unreviewed",
        )
        for row in patients.to_pylist()
    ]
    return np.bincount([number[kind] for kind in kinds], minlength=len(number))


def _one_patient_apart(rows, least, most, solution):
    """Every count's values in the solutions that add, drop or change one patient of this one."""
    counts = rows @ solution
    assert ((least <= counts) & (counts <= most)).all(), "a release must be true"
    # The last kind is nobody.
    kinds = np.vstack([rows.T, 0 * counts]).astype(np.int8)
    tight = np.minimum(counts - least, most - counts) < kinds.max()
    down, up, at_limits = (least - counts)[tight], (most - counts)[tight], kinds[:, tight]
    for dropped in np.flatnonzero(np.append(solution, 1)):
        change = at_limits - at_limits[dropped]
        allowed = kinds[((down <= change) & (change <= up)).all(axis=1)]
        yield from (counts + end(allowed, axis=0) - kinds[dropped] for end in (np.min, np.max))


def pinned(first, second=None, truth=None):
    """A value from 1 to 10 that a hidden count, or a gain between two releases, must have; or None.

    The reader knows that patients were only added, and that a figure which changed gained some.
    The `truth`, from `census`, only saves time: its neighbours are solutions too.
    """
    none = bytes(len(_REVIEWED))
    facts = {kinds + none: (least, most) for kinds, (least, most, _) in first.items()}
    for kinds, (least, most, true) in (second or {}).items():
        facts[kinds + kinds] = (least, most)
        *limits, true_before = first.get(kinds, (least, most, true))
        # A figure that was capped at its total can change by itself. The reader is told which.
        facts[none + kinds] = (int(limits != [least, most] and true != true_before), np.inf)
    rows = np.array([np.frombuffer(kinds, np.int8) for kinds in facts], float)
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
    if truth is None:
        assert solve(free), "a release must not contradict itself"
    else:
        nearby = np.array(list(_one_patient_apart(rows, known.lb, known.ub, truth)))
        least[:], most[:] = nearby.min(axis=0), nearby.max(axis=0)
    for at, row in enumerate(rows):
        while suspects()[at]:
            # Moving the other suspects too saves solutions.
            push = suspects() @ rows if second else free
            lower = LinearConstraint(row, ub=least[at] - 1)
            higher = LinearConstraint(row, lb=most[at] + 1)
            if not solve(push, lower) and not solve(-push, higher):
                return int(least[at])
    return None
