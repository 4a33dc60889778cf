"""How often the `score` signal alarms when the case share halves, and when nothing changes.

python -m benchmarks.studies.drift [REPEATS]
"""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.studies.hospital import PHENOTYPE, Hospital, hospital
from cohortml.drift.scores import score_signals

RECENT = 400
# Six signals at each of three sites, and one for all together.
JUDGED = 19


def alarms(site: Hospital, rows: np.ndarray) -> bool:
    """With each candidate's scores taken from the patient in `rows`."""
    scores = pa.FixedSizeListArray.from_arrays(
        site.probabilities[rows].ravel(), len(PHENOTYPE.classes)
    )
    cohort = site.cohort.append_column("probabilities", scores)
    signals = score_signals(cohort, PHENOTYPE.classes, pc.max(cohort["index_date"]).as_py())
    return any(signal.is_alarm(JUDGED) for signal in signals.values())


def share_alarming(site: Hospital, repeats: int, kept: float) -> float:
    """Patients are redrawn within their site, and recent cases stay so with chance `kept`."""
    rng, sites, is_case = np.random.default_rng(0), np.asarray(site.cohort["site"]), site.truth == 0
    recent = np.argsort(site.cohort["index_date"].to_numpy())[-RECENT:]
    found = []
    for _ in range(repeats):
        rows = np.empty(len(sites), np.intp)
        for name in np.unique(sites):
            own = np.flatnonzero(sites == name)
            rows[own] = rng.choice(own, len(own))
            late = np.intersect1d(own, recent)
            lost = late[is_case[rows[late]] & (rng.random(len(late)) >= kept)]
            rows[lost] = rng.choice(own[~is_case[own]], len(lost))
        found.append(alarms(site, rows))
    return float(np.mean(found))


def main(repeats: int = 500) -> None:
    site = hospital()
    print(f"The simulated hospital as it is alarms: {alarms(site, np.arange(len(site.truth)))}")
    print(f"Nothing changes: {share_alarming(site, repeats, 1):.1%} alarm")
    print(f"It halves in the last {RECENT}: {share_alarming(site, repeats, 0.5):.1%} alarm")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
