"""How often outcome monitoring raises an alarm, on simulated risks: docs/studies/outcomes.md.

python -m benchmarks.studies.monitoring
"""

from collections import Counter

from cohortml.outcomes.evaluation.monitoring import monitoring_rows, standing_alarms
from tests.reference.monitoring import cells_of, simulated_risks

TRIALS, STABLE_QUARTERS = 40, 20
DECAYS = {
    "odds doubled": {"shift": 0.693},
    "odds tripled": {"shift": 1.099},
    "half of the signal lost": {"signal": 0.5},
    "all of the signal lost": {"signal": 0.0},
}


def quarters_with_an_alarm(seed: int) -> int:
    rows = monitoring_rows(cells_of(simulated_risks(seed, STABLE_QUARTERS)))
    return len({row["period"] for row in rows if row["alarm"]})


def is_noticed(seed: int, decay: dict[str, float]) -> bool:
    return bool(standing_alarms(monitoring_rows(cells_of(simulated_risks(seed, 1, **decay)))))


if __name__ == "__main__":
    counts = Counter(quarters_with_an_alarm(seed) for seed in range(TRIALS))
    print(f"Trials by their alarms in {STABLE_QUARTERS} stable quarters: {sorted(counts.items())}")
    for name, decay in DECAYS.items():
        noticed = sum(is_noticed(seed, decay) for seed in range(TRIALS))
        print(f"One site of three, {name}: an alarm in the first quarter in {noticed} of {TRIALS}")
