from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.studies.digest import measure
from cohortml.review.digest import ChartView
from cohortml.review.passages import excerpts
from cohortml.text.mentions.finder import MentionFinder
from tests.cohorts import CHD
from tests.review.clinic import note

FINDER = MentionFinder(list(CHD.concepts.values()))


def view(*notes):
    chart = dict.fromkeys(("patient_id", "site", "index_date", "age_days"))
    return ChartView(CHD, FINDER, chart | {"notes": notes})


def shown(passages):
    return [(p.excerpt.heading, "".join(p.excerpt.pieces)) for p in passages]


@pytest.mark.parametrize(
    ("text", "heading", "sentence"),
    [
        ("Well. No evidence of VSD. Follow up.", "", "No evidence of VSD."),
        ("Dr. Lee saw a 4.5 mm PFO vs. VSD. Stable.", "", "Dr. Lee saw a 4.5 mm PFO vs. VSD."),
        ("Ruled out:\n- thrombus\n- VSD\nPlan: none", "Ruled out", "- VSD"),
        ("FAMILY HISTORY\nVSD in an uncle\n\nWell.", "FAMILY HISTORY", "VSD in an uncle"),
        ("Family history: Asthma. VSD in an uncle.", "Family history", "VSD in an uncle."),
        ("Plan: rest.\n\nSmall VSD.", "", "Small VSD."),
        (
            "The study was technically adequate and there is no evidence of\nVSD at\nany level.",
            "",
            "The study was technically adequate and there is no evidence of VSD at any level.",
        ),
    ],
)
def test_a_passage_is_a_whole_sentence_under_its_heading(text, heading, sentence):
    assert shown(view(note(None, text)).digest) == [(heading, sentence)]


def test_a_line_in_capitals_that_holds_a_term_is_no_heading():
    chart = view(note(None, "Seen today.\nPMH PFO\nEcho shows no VSD."))
    assert shown(chart.digest) == [("", "PMH PFO"), ("", "Echo shows no VSD.")]
    assert shown(chart.search("echo")) == [("", "Echo shows no VSD.")]


@given(st.text(" .\n:-aAé😀", max_size=600), st.data())
def test_an_excerpt_always_marks_the_span_that_it_was_cut_around(text, data):
    start = data.draw(st.integers(0, len(text)))
    (excerpt,) = excerpts(f"{text[:start]}TERM{text[start:]}", [(start, start + 4)])
    assert excerpt.at == start and excerpt.pieces[1::2] == ["TERM"]


def test_copies_are_counted_in_time_order_with_specialists_first_among_equals():
    days = [date(2020, month, 1) for month in (1, 2, 3)]
    chart = view(
        note(days[0], "History of VSD."),
        note(days[0], "No VSD.", specialist=True),
        note(days[1], "HISTORY OF  VSD"),
        note(days[2], "History of VSD? No VSD."),
        note(days[2], "History of VSD.", specialist=True),
    )
    assert [(p.note.written_on, p.note.is_specialists, p.copies) for p in chart.digest] == [
        ("2020-01-01", True, 1),
        ("2020-01-01", False, 2),
        ("2020-03-01", True, 1),
        ("2020-03-01", False, 1),
    ]


def test_a_chart_with_too_many_passages_keeps_the_specialists_and_folds_the_rest():
    routine = [
        note(date(2021, 1, 1), f"VSD and {'x' * (1 + n % 20)}{'y' * (n // 20)} were noted.")
        for n in range(1, 300)
    ]
    chart = view(note(date(2020, 1, 1), "No VSD.", specialist=True), *routine)
    assert shown(chart.digest)[0] == ("", "No VSD.") and sum(p.words for p in chart.digest) <= 500
    assert len(chart.digest) + len(chart.folded) == 300


def test_a_search_takes_its_words_literally():
    chart = view(note(None, "Size (4\nmm). Other.*"))
    assert [p.excerpt.pieces[1] for q in ("(4 MM", ".*", " ") for p in chart.search(q)] == [
        "(4 mm",
        ".*",
    ]


def test_long_simulated_charts_have_short_digests_that_decide_them():
    _, share, decides, _ = measure(6, seed=2).T
    assert share.max() <= 0.02 and decides.all()
