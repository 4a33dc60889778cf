import pytest

from cohortml.outcomes.definition import load_outcome, outcome_files
from cohortml.runtime.errors import SettingsError


def written(folder, text):
    (folder / "outcomes").mkdir()
    (folder / "outcomes" / "mortality.toml").write_text(text)
    return folder


def test_the_shipped_outcomes():
    events = {name: load_outcome(name).label.event for name in outcome_files()}
    assert events == {
        "death-30d": "death",
        "mortality": "death_in_hospital",
        "readmission-30d": "readmission",
    }


def test_a_name_without_a_file_is_supplied_and_predicted_after_a_day():
    outcome = load_outcome("delirium")
    assert (outcome.label.event, outcome.prediction.hours) == ("supplied", 24)
    with pytest.raises(SettingsError, match="High troponin"):
        load_outcome("High troponin")


def test_a_projects_file_takes_the_place_of_a_shipped_one(tmp_path):
    folder = written(tmp_path, "name = 'mortality'\nprediction.hours = 48")
    assert load_outcome("mortality", folder).prediction.hours == 48


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("notes.types = ['discharge']", "did you mean 'discharge_summary'"),
        ("label.event = 'death'", "need within_days"),
        ("label.event = 'death_in_hospital'\nprediction.after = 'end'", "known by the end"),
        ("prediction.hour = 3", "did you mean 'hours'"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message):
        load_outcome("mortality", written(tmp_path, f"name = 'mortality'\n{text}"))
