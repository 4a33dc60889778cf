"""How often a reader can solve a release for a small count, beside plain rounding.

python -m benchmarks.studies.disclosure [COHORTS]
"""

import sys
from collections import Counter

from cohortml.runtime.progress import track
from tests.published import release_of
from tests.reference.solving_reader import census, pinned, read, results, simple_patients

SIZES = (60, 150, 400)
ADDED = (1, 4, 8, 20)


def main(cohorts: int = 60) -> None:
    solved: Counter[str] = Counter()
    for seed in track(range(cohorts), "Solving"):
        size = SIZES[seed % len(SIZES)]
        patients = simple_patients(size + ADDED[seed % len(ADDED)], seed)
        runs = results(patients.slice(0, size)), results(patients)
        groups = patients.slice(0, size), patients.slice(size)
        schemes = {
            "redact 1-10, round to the nearest 5": [read(tables) for tables in runs],
            "cohortml release": [read(tables, release_of(tables, seed)) for tables in runs],
        }
        for scheme, (first, second) in schemes.items():
            by_one = pinned(first, truth=census(groups[0])) is not None
            solved[f"{scheme}, one release"] += by_one
            solved[f"{scheme}, two in a row"] += by_one or bool(
                pinned(first, second, census(*groups))
            )
    print(f"Of {cohorts} simulated cohorts, those in which a count of 1-10 was pinned down:")
    for case, count in solved.items():
        print(f"{count:4}  {case}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
