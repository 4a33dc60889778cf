import numpy as np

from cohortml.phenotypes.default.reading import Source, chart_text
from tests.phenotypes.default.small_charts import HEART, chart, charts_of, echo, visit
from tests.text.spelling import spell


def test_copied_text_counts_once_for_each_patient():
    notes = [visit("Has an ASD. Eats well."), visit("HAS AN  ASD. Eats well. Sleeps badly.")]
    text = chart_text(HEART, charts_of(chart(*notes), chart(), chart(*notes)))
    assert text.mentions()[0].tolist() == [0, 2]
    assert spell(text.near, 2) == ["has", "an", "asd"]
    assert spell(text.far, 2) == ["eats", "well", "sleeps", "badly"]
    assert text.has_words.tolist() == [True, False, True]


def test_a_copy_belongs_to_its_most_reliable_source_and_a_repeated_report_is_new():
    notes = [visit("Small PFO."), echo("Small PFO."), echo("Small PFO."), visit("Small PFO.")]
    text = chart_text(HEART, charts_of(chart(*notes)))
    assert text.all_mentions.select(["source", "note_id"]).to_pylist() == [
        {"source": Source.REPORT, "note_id": "n2"}
    ]


def test_a_list_or_a_history_is_no_finding_even_in_a_report():
    charts = charts_of(chart(echo("Problem list: ASD\n\nPMH: VSD\n\nPFO."), visit("No VSD.")))
    assert chart_text(HEART, charts).mentions("source")[2].tolist() == [
        *(Source.PROBLEM_LIST, Source.HISTORY, Source.REPORT, Source.GENERALIST)
    ]


def test_a_selection_has_its_own_mentions_however_large_the_notes():
    padding = "Routine words here. " * 60_000
    texts = [f"{padding}ASD.", None, "No VSD. PFO.", f"{padding}PDA."]
    charts = charts_of(*(chart(visit(text)) for text in texts))
    own, _, sentences = chart_text(HEART, charts.take(np.array([3, 1, 2]))).mentions("sentence")
    assert list(zip(own, sentences, strict=True)) == [(0, "PDA"), (2, "No VSD"), (2, "PFO")]
