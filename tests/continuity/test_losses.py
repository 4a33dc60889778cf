import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cohortml.continuity.accepted import Profile
from cohortml.continuity.cohorts import cohort_losses
from cohortml.continuity.losses import BUCKETS, CELL, ROWS, find_losses

MONTHS = [f"{year}-{month:02}" for year in (2019, 2020, 2021) for month in range(1, 13)]


def notes(size=30_000, seed=0):
    """A few patients own many of the notes."""
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 1.2, 1500)
    patient = rng.choice(1500, size, p=weights / weights.sum())
    site = np.array(["east", "west", "west", "west", "north"])[patient % 5]
    month = np.array(MONTHS)[(7 * patient + rng.integers(0, 4, size)) % len(MONTHS)]
    return pd.DataFrame({"table": "notes", "site": site, "month": month, "patient": patient})


def profile(rows):
    rows = rows.assign(bucket=rows["patient"] // 5 % BUCKETS)
    return rows.groupby(CELL).size().reset_index(name=ROWS)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_corrections_and_the_five_heaviest_patients_are_no_loss(seed):
    rows = notes(seed=seed)
    heaviest = rows["patient"].value_counts().index[:5]
    left = rows[~rows["patient"].isin(heaviest)].sample(frac=0.99, random_state=seed)
    assert find_losses(profile(rows), profile(left)) == []


@pytest.mark.parametrize(
    ("gone", "places"),
    [
        ("site == 'north'", [(None, None), ("north", None)]),
        ("month == '2020-03'", [(None, "2020-03")]),
        ("site == 'east' and month == '2021-12'", [("east", "2021-12")]),
    ],
)
def test_a_loss_is_named_by_its_place(gone, places):
    rows = notes()
    losses = find_losses(profile(rows), profile(rows.query(f"not ({gone})")))
    assert [(loss.site, loss.period) for loss in losses][: len(places)] == places


def test_new_months_do_not_hide_a_loss():
    rows = notes()
    now = pd.concat([rows.sample(frac=0.8, random_state=0), rows.assign(month="2022-01")])
    assert "notes: 20% of the rows are gone" in str(find_losses(profile(rows), profile(now))[0])


def test_a_table_that_is_gone_is_a_loss():
    now = profile(notes().assign(table="codes"))
    assert find_losses(profile(notes()), now)[0].now == 0


def test_rows_that_another_definition_no_longer_reads_are_no_loss(tmp_path):
    Profile(profile(notes()), {"notes": "a"}).save(path := tmp_path / "profile")
    assert len(Profile.load(path).comparable_with(Profile(None, {"notes": "a"}))) > 0
    assert len(Profile.load(path).comparable_with(Profile(None, {"notes": "b"}))) == 0
    path.write_bytes(path.read_bytes()[:-20])
    assert Profile.load(path) is None


def cohort(ids, note_count):
    sites = [["east", None, *["west"] * 8][at % 10] for at in ids]
    counts = np.broadcast_to(note_count, len(ids))
    return pa.table({"patient_id": list(map(str, ids)), "site": sites, "note_count": counts})


def test_a_small_sites_notes_are_missed_without_a_profile():
    now = cohort(range(400), np.where(np.arange(400) % 10, 10, 0))
    assert [loss.site for loss in cohort_losses("a", cohort(range(400), 10), now)] == ["east"]


@pytest.mark.parametrize(
    ("ids", "note_count", "lost"),
    [
        (range(200), 10, ["candidates' ids"]),
        (range(400, 800), 10, ["candidates' ids"]),
        (range(30, 900), 10, []),
        (range(400), 8, ["candidates' notes"]),
    ],
)
def test_losses_among_the_candidates(ids, note_count, lost):
    losses = cohort_losses("a", cohort(range(400), 10), cohort(ids, note_count))
    assert [loss.what for loss in losses] == lost
