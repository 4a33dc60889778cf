from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from cohortml.runtime.errors import SettingsError
from tests.cohorts import counts, labels_of, make_cohort, true_count
from tests.review.desk import Desk

COHORT = make_cohort(1500)
ASD = ("asd", None, "all", "all")


def draw(sampler, charts, seed=0, targeted=False):
    return sampler.draw(charts, targeted=targeted, double=0, seed=seed, number=1)


@pytest.mark.parametrize("charts", [1, 7, 100])
def test_a_draw_is_seeded_and_gives_everyone_a_known_chance(tmp_path, charts):
    sampler = Desk(tmp_path, COHORT).sampler()
    sample = draw(sampler, charts)
    assert sample == draw(sampler, charts) != draw(sampler, charts, seed=1)
    assert len(sample.charts()) == charts
    assert np.asarray(sample.members["probability"]).min() > 0
    assert (1 / np.asarray(sample.drawn["probability"])).sum() == pytest.approx(1500)


def test_patients_are_drawn_as_often_as_their_stored_probabilities_say(tmp_path):
    cohort = make_cohort(90)
    sampler = Desk(tmp_path, cohort, labels_of(cohort, range(30), origin="registry")).sampler()
    samples = [draw(sampler, 20, seed).members for seed in range(600)]
    shares = np.mean([np.asarray(members["position"].is_valid()) for members in samples], axis=0)
    assert shares == pytest.approx(np.asarray(samples[0]["probability"]), abs=0.08)


def test_doubtful_charts_are_favoured_and_no_kind_is_left_out(tmp_path):
    desk = Desk(tmp_path, COHORT, labels_of(COHORT, range(200)))
    drawn = draw(desk.sampler(), 200).drawn.to_pylist()
    chances = {row["stratum"]: row["probability"] for row in drawn}
    assert chances["classified asd, notes, unsure"] > 1.3 * chances["classified asd, notes, sure"]
    assert "classified no_chd, no notes, sure" in chances
    assert min(int(row["patient_id"]) for row in drawn) >= 200


@pytest.mark.parametrize(("labelled", "has_model"), [(0, False), (0, True), (150, True)])
def test_the_promised_margin_is_about_what_the_review_gives(tmp_path, labelled, has_model):
    cohort = COHORT if labelled else make_cohort(1500, signal=9)
    if not has_model:
        cohort = pa.table(COHORT.to_pydict() | {"probabilities": [[1.0, 0.0, 0.0]] * 1500})
    desk = Desk(tmp_path, cohort, labels_of(cohort, range(labelled)))
    promised = desk.sampler().margins(200)["asd"]
    assert (desk.sampler().worst_margin(200) is None) == bool(labelled or not has_model)
    desk.review(200)
    row = counts(cohort, desk.store.path.parent, desk.supplied)[ASD]
    reached = (row["corrected_high"] - row["corrected_low"]) / 2
    assert reached == pytest.approx(promised, rel=0.35 if has_model and not labelled else 0.2)


def test_a_targeted_draw_takes_close_calls_and_narrows_the_estimate(tmp_path):
    desk = Desk(tmp_path, COHORT, labels_of(COHORT, range(100)))
    before = counts(COHORT, desk.store.path.parent, desk.supplied)
    chosen = COHORT.take([int(p) for p in desk.review(60, targeted=True).charts().values()])
    assert np.max(chosen["probabilities"].to_pylist(), axis=1).mean() < 0.6
    assert min(chosen["note_count"].to_pylist()) > 0
    assert Counter(desk.labels["origin"].to_pylist()) == {"random": 100, "targeted": 60}
    after = counts(COHORT, desk.store.path.parent, desk.supplied)[ASD]
    assert after["reviewed"] == before[ASD]["reviewed"]
    assert after["standard_error"] < before[ASD]["standard_error"]


def test_labelled_charts_stay_in_the_frame_but_are_not_read_again(tmp_path):
    desk = Desk(tmp_path, COHORT)
    targeted = set(desk.review(300, targeted=True).charts().values())
    sample = desk.review(100)
    assert len(sample.charts()) == 100 and not targeted & set(sample.charts().values())
    assert len(targeted & set(sample.drawn["patient_id"].to_pylist())) == 25
    assert sum(desk.labels["weight"].to_pylist()) == pytest.approx(1500)


def test_a_second_round_catches_up_on_those_who_joined(tmp_path):
    desk = Desk(tmp_path, COHORT[:1000])
    desk.review(100)
    desk.cohort = COHORT[50:]
    assert counts(desk.cohort, desk.store.path.parent)[ASD]["outside_frame"] == 500
    assert sum(int(patient) >= 1000 for patient in desk.review(60).charts().values()) > 45
    row = counts(desk.cohort, desk.store.path.parent)[ASD]
    assert row["outside_frame"] == 0
    assert row["corrected_low"] < true_count(desk.cohort) < row["corrected_high"]


def test_asking_for_more_than_is_left_makes_a_census(tmp_path):
    desk = Desk(tmp_path, COHORT[:50])
    desk.review(10, targeted=True)
    desk.review(20)
    assert len(desk.review(100).charts()) == 20
    row = counts(desk.cohort, desk.store.path.parent)[ASD]
    assert row["corrected_low"] == row["corrected_high"] == true_count(desk.cohort)
    for targeted in (False, True):
        with pytest.raises(SettingsError, match="left to draw"):
            desk.draw(1, targeted)
