import os
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score

from cohortml.records.code_lists import titles
from cohortml.records.codes import normalise
from cohortml.runtime.errors import SettingsError
from cohortml.simulation.hospital import PRESETS, simulate
from cohortml.simulation.world import sites
from tests.reference.values import documented_value

TABLES = [
    "patients",
    "encounters",
    "codes",
    "notes",
    "medications",
    "measurements",
    "labels",
    "denominators",
]
ASD_CODE = r"745\.5|Q21\.1"


def read(folder):
    def table(name):
        rows = pd.read_csv(folder / f"{name}.csv", dtype={"code": str})
        dates = [column for column in rows if column.endswith(("_at", "_date"))]
        return rows.assign(**{column: pd.to_datetime(rows[column]) for column in dates})

    return SimpleNamespace(truth=table("truth/labels"), **{name: table(name) for name in TABLES})


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.csv")}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder)
    return read(folder)


@pytest.fixture(scope="module")
def hearts(world):
    return world.truth[world.truth.phenotype == "chd-asd"].set_index("patient_id")


@pytest.fixture(scope="module")
def stays(world):
    kinds = world.encounters.encounter_type
    inpatient = [k for k in kinds.unique() if documented_value("encounter_type", k) == "inpatient"]
    return world.encounters[kinds.isin(inpatient)].set_index("encounter_id")


def test_proportions_are_the_papers(world, hearts):
    other = world.codes.code.str.match(rf"(?!{ASD_CODE})(74[567]\.|Q2[0-6])")
    isolated = ~hearts.index.isin(world.codes.patient_id[other])
    assert len(hearts) / len(world.patients) == pytest.approx(0.55, abs=0.03)
    assert (hearts.label != "no_chd").mean() == pytest.approx(0.46, abs=0.035)
    assert (hearts.label == "asd").mean() == pytest.approx(0.31, abs=0.035)
    assert (hearts.label[isolated] == "asd").mean() == pytest.approx(0.30, abs=0.04)
    assert 0.025 < 1 - hearts.decidable.mean() < 0.06


@pytest.mark.parametrize(("phenotype", "code"), [("chd-asd", ASD_CODE), ("epilepsy", r"345\.|G40")])
def test_the_truth_covers_exactly_the_coded_patients(world, phenotype, code):
    coded = world.codes.patient_id[world.codes.code.str.match(code)]
    assert set(coded) == set(world.truth.patient_id[world.truth.phenotype == phenotype])


def test_charts_without_notes_are_undecidable(world, hearts):
    silent = hearts[~hearts.index.isin(world.notes.patient_id)]
    assert len(silent) > 10
    assert not silent.decidable.any()


def test_labels_are_a_sample_and_a_registry_of_the_truth(world):
    labels = world.labels
    assert labels.groupby(["phenotype", "origin"]).size().to_dict() == {
        ("chd-asd", "random"): 600,
        ("chd-asd", "registry"): 100,
        ("epilepsy", "random"): 300,
    }
    assert labels.patient_id.is_unique
    assert len(labels.merge(world.truth, on=["patient_id", "phenotype", "label"])) == len(labels)
    assert (labels.label[labels.origin == "registry"] != "no_chd").mean() > 0.95


def test_keys_and_references_hold(world):
    assert world.patients.patient_id.is_unique
    assert world.encounters.encounter_id.is_unique
    assert world.notes.note_id.is_unique
    assert not world.codes.duplicated().any()
    assert set(world.encounters.patient_id) == set(world.patients.patient_id)
    for rows, at in ((world.codes, "coded_at"), (world.notes, "written_at")):
        joined = rows.merge(world.encounters, on=["encounter_id", "patient_id"])
        assert len(joined) == len(rows)
        assert joined[at].between(joined.started_at, joined.ended_at).all()


def test_encounters_fall_within_life_and_the_period(world):
    visits = world.encounters.merge(world.patients, on="patient_id")
    assert (visits.started_at >= visits.birth_date).all()
    assert not (visits.ended_at.dt.normalize() > visits.death_date).any()
    assert (visits.ended_at.dt.normalize() == visits.death_date)[visits.died].all()
    assert (visits.started_at.min().year, visits.ended_at.max().year) == (2010, 2024)


def test_codes_belong_to_their_era(world):
    codes = world.codes[world.codes.system != "CPT"]
    assert (codes.system.str.startswith("ICD10") == (codes.coded_at >= "2015-10-01")).all()
    septal = codes[codes.code.str.startswith("Q21.1")]
    assert ((septal.code != "Q21.1") == (septal.coded_at >= "2022-10-01")).all()
    split = {"Q21.1", "Q21.2"}  # billable until 2022, so absent from today's list
    for system, code in set(zip(codes.system, codes.code, strict=True)):
        assert code in split or normalise(code) in titles(system), code


def test_the_new_codes_are_evidence_and_not_truth(world, hearts):
    def share_with_asd(code):
        coded = hearts.index.isin(world.codes.patient_id[world.codes.code == code])
        return (hearts.label[coded] == "asd").mean()

    assert 0.55 < share_with_asd("Q21.11") < 0.97
    assert 0.01 < share_with_asd("Q21.12") < 0.3


def test_epilepsy_codes_mostly_agree_with_the_truth(world):
    focal = world.codes.patient_id[world.codes.code.str.match(r"345\.[45]|G40\.[012]")]
    coded = world.truth[world.truth.patient_id.isin(focal)]
    assert 0.7 < (coded.label == "focal").mean() < 0.97


def test_each_sites_spellings_map_to_what_they_stand_for():
    columns = ["sex", "race", "ethnicity", "encounter_type", "note_type", "specialty"]
    for site in sites().values():
        for value, spelling in site.spellings.items():
            assert value in {documented_value(column, spelling) for column in columns}, spelling


def test_notes_hold_no_leftover_notation(world):
    assert not world.notes.text.str.contains(r"[{}\[\]|@$]").any()


def test_deaths_and_readmissions_are_common_enough_to_train_on(world, stays):
    next_stay = stays.groupby("patient_id").started_at.shift(-1)
    assert stays.died.sum() > 100
    assert ((next_stay - stays.ended_at).dt.days < 30).sum() > 200
    assert world.patients.death_date.count() > stays.died.sum() + 30


@pytest.mark.parametrize("view", ["first day's notes", "codes"])
def test_each_view_foretells_death_but_not_perfectly(world, stays, view):
    if view == "codes":
        documents = world.codes.groupby("encounter_id").code.agg(" ".join)
    else:
        notes = world.notes.join(stays.started_at, on="encounter_id", how="inner")
        early = notes[notes.written_at - notes.started_at < pd.Timedelta(hours=7)]
        documents = early.groupby("encounter_id").text.agg(" ".join)
    documents = documents.reindex(stays.index, fill_value="")
    features = TfidfVectorizer(token_pattern=r"\S+", min_df=5).fit_transform(documents)
    auroc = cross_val_score(
        LogisticRegression(),
        features,
        stays.died,
        groups=stays.patient_id,
        cv=GroupKFold(3),
        scoring="roc_auc",
    )
    assert 0.7 < auroc.mean() < 0.95


def test_denominators_add_up_over_sites(world):
    rows = world.denominators.set_index(["year", "kind"])
    by_site = rows[rows.site.notna()].persons.groupby(["year", "kind"]).sum()
    assert len(by_site) == 30
    assert by_site.to_dict() == rows[rows.site.isna()].persons.to_dict()


def test_a_seed_gives_the_same_bytes_in_another_process(tmp_path):
    script = (
        "import pathlib, sys; from cohortml.simulation.hospital import simulate;"
        "simulate(pathlib.Path(sys.argv[1]), patients=80, seed=3, sample=10)"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    subprocess.run([sys.executable, "-c", script, tmp_path / "there"], check=True, env=environment)
    simulate(tmp_path / "here", patients=80, seed=3, sample=10)
    simulate(tmp_path / "other", patients=80, seed=4, sample=10)
    assert (
        contents(tmp_path / "here") == contents(tmp_path / "there") != contents(tmp_path / "other")
    )


def test_parquet_holds_the_same_notes_and_replaces_an_earlier_simulation(tmp_path):
    simulate(tmp_path, patients=40)
    expected = read(tmp_path).notes
    simulate(tmp_path, patients=40, file_format="parquet")
    assert not list(tmp_path.glob("*.csv"))
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "notes.parquet"), expected, check_dtype=False
    )


def test_a_real_extract_is_never_overwritten(tmp_path):
    (tmp_path / "patients.csv").write_text("patient_id\n1\n")
    with pytest.raises(SettingsError, match="was not simulated"):
        simulate(tmp_path, patients=5)
    assert contents(tmp_path) == {"patients.csv": b"patient_id\n1\n"}


def test_the_paper_preset_labels_everyone_and_has_the_papers_words_per_patient(tmp_path):
    simulate(tmp_path, **PRESETS["paper"] | {"patients": 38, "referrals": 32})
    small = read(tmp_path)
    assert small.labels.origin.value_counts().to_dict() == {"registry": 32, "random": 6}
    words = sum(len(text.split()) for text in small.notes.text)
    assert words / 38 == pytest.approx(400e6 / 3778, rel=0.25)


@pytest.mark.parametrize(
    "options",
    [
        {"patients": 0},
        {"sample": -1},
        {"chd_share": 0.9},
        {"file_format": "xml"},
        {"referrals": 4000},
    ],
)
def test_impossible_options_are_refused_before_anything_is_written(tmp_path, options):
    with pytest.raises(SettingsError, match=next(iter(options))):
        simulate(tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_uncoded_patients_are_in_the_truth_and_leave_the_others_as_they_were(tmp_path):
    simulate(tmp_path / "coded", patients=80)
    simulate(tmp_path / "partly", patients=80, uncoded_share=0.4)
    coded, partly = read(tmp_path / "coded"), read(tmp_path / "partly")
    hearts = set(partly.truth.patient_id[partly.truth.phenotype == "chd-asd"])
    uncoded = hearts - set(partly.codes.patient_id[partly.codes.code.str.match(ASD_CODE)])
    assert 0.2 < len(uncoded) / len(hearts) < 0.6
    assert coded.truth.label.equals(partly.truth.label)
    kept = [w.notes.text[~w.notes.patient_id.isin(uncoded)].tolist() for w in (coded, partly)]
    assert kept[0] == kept[1]


def test_results_and_drugs_follow_the_illness(world):
    diabetic = set(world.codes.patient_id[world.codes.code.isin(["250.00", "E11.9"])])
    hba1c = world.measurements[world.measurements.code == "4548-4"]
    means = hba1c.value.groupby(hba1c.patient_id.isin(diabetic)).mean()
    assert means[False] < 6 < 7 < means[True]
    metformin = world.medications[world.medications.name.str.contains("metformin", case=False)]
    assert metformin.patient_id.isin(diabetic).mean() > 0.9
    assert set(metformin.encounter_id) <= set(world.encounters.encounter_id)
