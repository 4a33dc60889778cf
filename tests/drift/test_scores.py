from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest

from cohortml.drift.scores import ALL_SITES, score_signals

END = date(2024, 12, 31)


def alarms(share, site=lambda rng, ago: rng.choice(["a", "b", "c"]), seed=0, years=15):
    """Of 3,000 candidates over `years`, each a case with chance `share(site, days ago)`."""
    rng, rows = np.random.default_rng(seed), []
    for ago in rng.integers(years * 365, size=3000).tolist():
        at = str(site(rng, ago))
        score = rng.beta(*((6, 1) if rng.random() < share(at, ago) else (1, 20)))
        rows.append(
            {"site": at, "index_date": END - timedelta(ago), "probabilities": [score, 1 - score]}
        )
    signals = score_signals(pa.Table.from_pylist(rows), ("case", "other"), END)
    return {site for site, signal in signals.items() if signal.is_alarm(judged=19)}


@pytest.mark.parametrize("seed", range(3))
def test_a_halved_case_share_alarms_and_a_steady_one_does_not(seed):
    assert ALL_SITES in alarms(lambda site, ago: 0.16 if ago < 730 else 0.32, seed=seed)
    assert alarms(lambda site, ago: 0.32, seed=seed) == set()


def test_the_prevalent_cases_at_the_start_of_the_records_are_no_baseline():
    assert alarms(lambda site, ago: 0.9 if ago > 4 * 365 else 0.3, years=6) == set()


def test_a_short_history_is_still_watched():
    assert ALL_SITES in alarms(lambda site, ago: 0.15 if ago < 91 else 0.4, years=1)


def test_a_new_mix_of_sites_is_no_change():
    def site(rng, ago):
        return "clinic" if rng.random() < (0.9 if ago < 730 else 0.2) else "centre"

    assert alarms(lambda site, ago: 0.1 if site == "clinic" else 0.6, site) == set()
