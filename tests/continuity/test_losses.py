import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cohortml.continuity.accepted import Accepted, Profile
from cohortml.continuity.cohorts import cohort_losses, cohort_profile, fewer_candidates
from cohortml.continuity.losses import BUCKETS, CELL, ROWS, TEXT

MONTHS = [f"{year}-{month:02}" for year in (2019, 2020, 2021) for month in range(1, 13)]


def notes(size=30_000, seed=0):
    """A few patients own many of the notes."""
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 1.2, 1500)
    patient = rng.choice(1500, size, p=weights / weights.sum())
    site = np.array(["east", "west", "west", "west", "north"])[patient % 5]
    month = np.array(MONTHS)[(7 * patient + rng.integers(0, 4, size)) % len(MONTHS)]
    return pd.DataFrame({"table": "notes", "site": site, "month": month, "patient": patient})


def profile(rows, **filters):
    rows = rows.assign(bucket=rows["patient"] // 5 % BUCKETS, **{ROWS: 1}).drop(columns="patient")
    own = {name: rows[rows["table"] == name].drop(columns="table") for name in ("notes", "codes")}
    return Profile({name: part.groupby(CELL).sum() for name, part in own.items()}, filters)


def find_losses(before, now):
    return Accepted().after(before).losses(now)


def first_stop(nights):
    """The first night with a loss, and its losses."""
    accepted = Accepted()
    for night, rows in enumerate(nights):
        if losses := accepted.losses(now := profile(rows)):
            return night, losses
        accepted = accepted.after(now)
    return None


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
    Accepted().after(profile(notes(), notes="a")).save(path := tmp_path / "accepted")
    assert Accepted.load(path).losses(profile(notes()[:9000], notes="a"))
    assert Accepted.load(path).losses(profile(notes()[:9000], notes="b")) == []
    path.write_bytes(path.read_bytes()[:-20])
    assert not Accepted.load(path).marks


@pytest.mark.parametrize(("nightly", "most_lost"), [(0.04, 0.2), (0.01, 0.36)])
def test_a_loss_within_each_nights_limits_is_stopped_as_it_adds_up(nightly, most_lost):
    rows = notes().query("month < '2019-07'")
    night, (loss, *_) = first_stop(rows[: int(len(rows) * (1 - nightly) ** n)] for n in range(50))
    assert night > 1 and 1 - (1 - nightly) ** night < most_lost
    assert "of the rows have gone over several runs" in str(loss)


def test_notes_that_shorten_night_by_night_at_one_site_are_stopped():
    rows = notes(6000)
    lengths = (np.where(rows["site"] == "east", 900 * 0.94**n, 900) for n in range(8))
    _, losses = first_stop(rows.assign(**{TEXT: length}) for length in lengths)
    assert losses[0].gradual
    assert [(loss.what, loss.site) for loss in losses] == [(TEXT, "east")]


def test_records_that_move_between_sites_raise_no_mark():
    rows, rng = notes(6000), np.random.default_rng(0)
    accepted = Accepted()
    for _ in range(3):
        accepted = accepted.after(profile(rows.assign(site=rng.permutation(rows["site"]))))
    assert accepted.marks["notes"]["highest"][ROWS].sum() == len(rows)


def test_an_accepted_loss_lowers_the_marks_of_its_table_alone(tmp_path):
    rows = pd.concat([notes(3000), notes(3000).assign(table="codes")])
    halved = profile(rows[::2])
    Accepted().after(profile(rows)).after(halved, {"codes"}).save(tmp_path / "accepted")
    assert {loss.name for loss in Accepted.load(tmp_path / "accepted").losses(halved)} == {"notes"}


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


def test_candidates_who_leave_a_few_at_a_time_are_missed_unless_the_definition_changed():
    first, second, third = (cohort(range(size), 10) for size in (400, 368, 336))
    accepted = Accepted().after(cohort_profile("a", "x", first))
    assert fewer_candidates(accepted, cohort_profile("a", "x", second)) == []
    accepted = accepted.after(cohort_profile("a", "x", second))
    (loss,) = fewer_candidates(accepted, cohort_profile("a", "x", third))
    assert "at least 15% of the candidates have gone" in str(loss)
    assert fewer_candidates(accepted, cohort_profile("a", "y", third)) == []


def test_a_cohort_without_candidates_is_kept_too(tmp_path):
    nobody = cohort_profile("a", "x", cohort(range(1), 10).slice(0, 0))
    Accepted().after(nobody).save(tmp_path / "accepted")
    assert fewer_candidates(Accepted.load(tmp_path / "accepted"), nobody) == []
