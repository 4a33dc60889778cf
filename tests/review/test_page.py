"""Who gets which chart in the review page, what they see of it, and what becomes of an answer."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from cohortml import open_project
from cohortml.pipeline.jobs.answers import import_answers
from cohortml.review.folder import ReviewFolder
from cohortml.review.page import queue
from cohortml.review.planning import Forecast
from tests.cohorts import CHD
from tests.review.clinic import CLOSURE, Clinic
from tests.review.desk import fill
from tests.review.serving import FIELDS, Visitor, app_of, served


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path, 30, FIELDS)


@pytest.fixture
def visitor(clinic):
    app = app_of(clinic)
    return lambda name, role="reviewer": Visitor.of(clinic, app, name, role)


def test_reviewers_who_come_at_once_get_different_charts_in_the_samples_order(clinic, visitor):
    charts = list(clinic.draw(10).charts())
    visitors = [visitor(f"R{number}") for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        opened = list(pool.map(Visitor.open, visitors))
    assert sorted(opened) == charts[:6] and [v.open() for v in visitors] == opened


@pytest.mark.parametrize("how", ["lapsed", "revoked"])
def test_an_abandoned_chart_goes_to_the_next_reviewer(clinic, visitor, monkeypatch, how):
    clinic.draw(3)
    ana, ben = visitor("Ana"), visitor("Ben")
    ana.open()
    if how == "lapsed":
        monkeypatch.setattr(queue, "HOLD_HOURS", -1)
    else:
        open_project(clinic.folder).revoke_reviewer("Ana")
    assert ben.open() == ana.chart
    assert ana.answer("asd") == (204 if how == "lapsed" else 401)


def test_a_repeat_adds_nothing_and_a_late_one_undoes_no_correction(clinic, visitor):
    clinic.draw(3)
    ana = visitor("Ana")
    chart, first_page = ana.open(), dict(ana.form)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(ana.answer, ["asd"] * 4)) == {204}
    ana.open(f"/charts/{chart}")
    assert ana.answer("no_chd", comment="On second thoughts") == 204
    assert ana.answer("asd", **first_page) == 409
    assert [answer.label for answer in clinic.ledger.answers] == ["asd", "no_chd"]
    assert list(clinic.run().values()) == ["no_chd"]


def test_a_wrong_answer_or_field_is_named_and_saves_nothing(clinic, visitor):
    clinic.draw(1)
    ana = visitor("Ana")
    ana.open()
    refusal = ana.post("answer", label="asd", **{"field-size_mm": "big"})
    assert "“Defect size, mm” must be empty or a number" in refusal.json()["detail"]
    assert ana.answer("maybe") == ana.answer("") == 422 and not clinic.ledger.answers


def test_a_second_reading_looks_exactly_like_a_first_whatever_the_model_says(clinic, visitor):
    (patient,) = clinic.draw(1).charts().values()

    def seen(one):
        one.open()
        pages = one.html + one.post("notes/1").text + one.post("search", query="e").text
        return re.sub(r'"hidden" name="\w+" value="\w*"|Ana|Ben', "", pages)

    ana, ben = visitor("Ana"), visitor("Ben")
    first = seen(ana)
    assert "Q211" not in first and "frame" not in first
    ana.answer("other_chd", comment="SECRET")
    for prediction in ("asd", "no_chd"):
        clinic.predict({patient: prediction})
        assert ana.open() is None and seen(ben) == first


def test_only_an_adjudicator_gets_a_dispute_and_sees_both_answers(clinic, visitor):
    (patient,) = clinic.draw(1, double=1).charts().values()
    for name, label in (("Ana", "asd"), ("Ben", "no_chd")):
        one = visitor(name)
        one.open()
        one.answer(label, comment=f"{name} thinks so")
    assert visitor("Cy").open() is None and clinic.run() == {}
    assert one.open(f"/charts/{one.chart}") and "Ana" not in one.html
    dee = visitor("Dee", "adjudicator")
    assert dee.open() and "Ana thinks so" in dee.html and "Ben thinks so" in dee.html
    dee.answer("other_chd")
    assert clinic.run() == {patient: "other_chd"} and dee.open() is None


def test_an_outdated_chart_comes_back_with_its_new_note(clinic, visitor):
    (patient,) = clinic.draw(1).charts().values()
    ana = visitor("Ana")
    old = ana.open()
    ana.answer("no_chd")
    clinic.add_note(patient, CLOSURE)
    assert clinic.run() == {} and ana.open(f"/charts/{old}") is None
    assert ana.open() not in (None, old) and "device closure" in ana.html
    ana.answer("asd")
    assert clinic.run() == {patient: "asd"}


@pytest.mark.parametrize(
    ("margin", "text"), [(10, "<b>96 more charts</b>"), (5, "-n 390"), (1, "No sample of up to")]
)
def test_a_coordinator_sees_how_many_more_charts_a_margin_needs(clinic, visitor, margin, text):
    clinic.answer(clinic.draw(4))
    clinic.draw(6)
    with clinic.store.transaction() as reviews:
        Forecast(1000, [25, 100, 400], [200, 100, 50], 0).write(reviews, CHD.name)
    assert text in visitor("Cy", "coordinator").client.get(f"/progress?margin={margin}").text


@pytest.mark.slow
def test_a_kill_and_other_writers_lose_no_acknowledged_answer_and_add_none_twice(clinic):
    in_page, on_sheet = clinic.draw(20), clinic.draw(10)
    sheet = fill(ReviewFolder(clinic.folder, clinic.phenotype).sample(on_sheet)[0], ["asd"] * 10)
    acknowledged, halfway = [], threading.Event()

    def review(name, origin):
        client = httpx.Client(base_url=origin, trust_env=False, timeout=60)
        # The server may be killed before the slower reviewer has even joined.
        with client, suppress(httpx.TransportError):
            one = Visitor(clinic, client, name)
            while one.open() in in_page.charts():
                assert one.answer("no_chd") == 204
                acknowledged.append(one.chart)
                if len(acknowledged) >= 8:
                    halfway.set()

    for is_killed in (True, False):
        with served(clinic.folder) as (server, origin), ThreadPoolExecutor(4) as pool:
            work = [pool.submit(review, name, origin) for name in ("Ana", "Ben")]
            work += [
                pool.submit(clinic.run),
                pool.submit(import_answers, clinic.project, sheet, "Cy"),
            ]
            if is_killed:
                assert halfway.wait(120)
                server.kill()
            assert [one.exception() for one in work] == [None] * 4
        ledger = clinic.ledger
        assert {ledger.drawn[chart] for chart in acknowledged} <= {a.key for a in ledger.answers}
    assert sorted(answer.key for answer in ledger.answers) == sorted(ledger.drawn.values())
