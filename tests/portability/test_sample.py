from datetime import date

import pyarrow as pa
import pytest

from cohortml.phenotypes.charts import CHART
from cohortml.phenotypes.definition import load_phenotype
from cohortml.portability.office_notes import office_notes
from cohortml.portability.sample import draw_samples
from cohortml.portability.settings import Design
from cohortml.runtime.errors import SettingsError, TooFewLabelsError

EPILEPSY = load_phenotype("epilepsy")


def draw(design=None, **sites):
    rows = [
        {"patient_id": f"{site} {label} {n}", "site": site, "label": label}
        for site, counts in sites.items()
        for label, count in zip(EPILEPSY.classes, counts, strict=True)
        for n in range(count)
    ]
    return draw_samples(EPILEPSY, pa.Table.from_pylist(rows), design or Design())


def test_the_papers_sizes_whatever_the_number_of_training_sites():
    (two, three), remarks = draw(**dict.fromkeys("abcde", (200, 150, 135)))
    assert (two.classes, three.classes, remarks) == (("focal", "generalized"), EPILEPSY.classes, [])
    assert three.testing.shape == (5, 3, 45)
    assert [len(sites) for sites in three.choices()] == [1] * 5 + [2] * 10 + [4] * 5
    for sites in three.choices():
        ids = three.training_from(sites)
        assert ids.shape == (3, 90)
        assert len({*ids.ravel(), *three.testing.ravel()}) == ids.size + three.testing.size
        assert {id_.split()[1] for id_ in ids[1]} == {"generalized"}
        each = [sum(id_[0] == three.sites[site] for id_ in ids[0]) for site in sites]
        assert sum(each) == 90
        assert max(each) - min(each) <= 1


def test_short_data_shrinks_the_sample_and_says_so():
    (two, three), remarks = draw(a=(200, 60, 30), b=(200, 200, 200), c=(50, 5, 50))
    assert (two.sites, list(two.choices())) == (("a", "b"), [(0,), (1,)])
    assert (two.training.shape[-1], two.testing.shape[-1], three.testing.shape[-1]) == (40, 20, 10)
    assert "leaving out c" in remarks[0]
    assert "40 training and 20 test" in remarks[1]


def test_it_says_why_it_cannot_run():
    with pytest.raises(TooFewLabelsError, match=r"needs two.*one site"):
        draw(a=(200, 200, 200), unknown=(200, 200, 200))
    with pytest.raises(TooFewLabelsError, match="because of b"):
        draw(a=(200, 200, 200), b=(200, 3, 200))
    with pytest.raises(SettingsError, match="north"):
        draw(Design(sites=("nort", "b")), north=(20, 20, 20), b=(20, 20, 20))
    with pytest.raises(SettingsError, match="--test-per-class"):
        Design(test_per_class=0)


def test_office_notes():
    def note(day, **fields):
        usual = {"note_type": "progress", "specialty": "neurology", "encounter_type": "outpatient"}
        return usual | {"written_on": date(2020, 1, day), "text": "x" * 101} | fields

    unfit = [
        note(3, text="x" * 100),
        note(4, encounter_type="inpatient"),
        note(5, note_type="eeg"),
        note(6, specialty="primary_care"),
    ]
    notes = {"regular": [*unfit, note(1), note(2)], "once": [note(1), note(1), *unfit], "never": []}
    codes = [{"system": "ICD10CM", "code": "I10"}]
    charts = [{"patient_id": id_, "codes": codes, "notes": each} for id_, each in notes.items()]
    batches = pa.Table.from_pylist(charts, CHART).to_batches()
    (chart,) = office_notes(batches, EPILEPSY, min_visits=2).to_pylist()
    assert (chart["patient_id"], chart["codes"]) == ("regular", [])
    assert [each["written_on"].day for each in chart["notes"]] in ([1], [2])
