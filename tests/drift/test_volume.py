from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pytest

from cohortml.drift.monitor import drift_rows
from cohortml.drift.volume import volume_signals
from cohortml.phenotypes.definition import load_phenotype

END = date(2024, 12, 31)
PER_DAY = {None: 20, "progress": 15, "echo": 3}


def daily(factor=lambda site, kind, ago: 1, seed=0, days=1100):
    """Two sites that rest at weekends and have busy and slack weeks."""
    rng = np.random.default_rng(seed)
    weeks, rows = rng.gamma(25, 1 / 25, days // 7 + 1), []
    for ago in range(days):
        day = END - timedelta(ago)
        busy = weeks[ago // 7] * (0.1 if day.weekday() > 4 else 1)
        rows += [
            {"site": site, "day": day, "note_type": kind, "records": count}
            for site in ("north", "south")
            for kind, rate in PER_DAY.items()
            if (count := rng.poisson(rate * busy * factor(site, kind, ago)))
        ]
    return pa.Table.from_pylist(rows)


def alarms(table):
    rows = drift_rows(load_phenotype("epilepsy"), table, None, pa.table({}))
    return {(row["site"], row["signal"]) for row in rows if row["alarm"]}


@pytest.mark.parametrize("seed", range(3))
def test_noise_and_growth_raise_nothing(seed):
    assert alarms(daily(lambda site, kind, ago: 0.999**ago, seed)) == set()


@pytest.mark.parametrize("days", [10, 100, 500])
def test_a_silent_site_raises_one_alarm(days):
    silent = daily(lambda site, kind, ago: site == "north" or ago >= days)
    assert alarms(silent) == {("south", "volume")}


def test_the_silence_of_a_site_with_nearly_all_the_records():
    table = daily(lambda site, kind, ago: 1 if site == "north" else 9 * (ago >= 21), days=3650)
    assert alarms(table) == {("south", "volume")}


def test_a_missing_note_type():
    table = daily(lambda site, kind, ago: (site, kind) != ("north", "echo") or ago >= 40)
    assert alarms(table) == {("north", "note_types")}


def test_a_sudden_flood():
    table = daily(lambda site, kind, ago: 4 if site == "north" and ago < 30 else 1)
    assert alarms(table) == {("north", "volume")}


def test_a_misdated_encounter_does_not_silence_everyone():
    table = daily()
    stray = [{"site": "north", "day": date(2031, 1, 1), "records": 1}]
    assert alarms(pa.concat_tables([table, pa.Table.from_pylist(stray, table.schema)])) == set()


def test_a_site_that_has_just_opened_is_not_judged():
    table = daily(lambda site, kind, ago: site == "north" or ago < 60)
    rows = drift_rows(load_phenotype("epilepsy"), table, None, pa.table({}))
    assert {row["value"] for row in rows if row["site"] == "south"} == {None}


def test_a_long_silence_is_remembered_until_the_model_is_trained_again():
    table = daily(lambda site, kind, ago: site == "south" and ago >= 800, days=1300)
    assert volume_signals(table, END, trained=END - timedelta(800))[0].is_alarm(10)
    assert volume_signals(table, END, trained=END)[0].value is None


def test_a_loss_of_under_half_alarms_once_it_lasts():
    def fallen(days):
        return daily(lambda site, kind, ago: 0.55 if site == "south" and ago < days else 1)

    assert alarms(fallen(182)) == {("south", "volume")}
    assert alarms(fallen(7)) == set()
