"""Who is eligible, what their label is, and what a model may read: small tables and answers."""

from datetime import date, datetime, timedelta

import pytest

from cohortml.engine.queries import run_sql
from cohortml.outcomes.data.encounters import Encounters
from cohortml.outcomes.definition import Outcome, load_outcome
from cohortml.pipeline.outcomes.stays import Stays
from cohortml.runtime.errors import TooFewLabelsError
from tests.extracts import extracted, make_project, write_extract

LISTED = 'phenotypes = []\noutcomes = ["mortality"]'
TABLES = {
    "patients": """
        patient_id, birth_date, death_date
        back,       1950-01-01,
        late,       1950-01-01, 2020-02-15
        dies,       1950-01-01, 2020-01-05
        soon,       1950-01-01, 2020-01-31
        baby,       2020-01-01,
        recent,     1950-01-01,
    """,
    "encounters": """
        encounter_id, patient_id, started_at,       ended_at,         encounter_type, died
        back-1,       back,       2020-01-01 10:00, 2020-01-05 12:00, inpatient,      false
        back-2,       back,       2020-02-04 23:00, 2020-02-05 08:00, inpatient,      false
        back-clinic,  back,       2020-02-10 09:00, 2020-02-10 10:00, outpatient,     false
        late-1,       late,       2020-01-01,       2020-01-05,       inpatient,      false
        late-2,       late,       2020-02-05,       2020-02-06,       inpatient,
        dies,         dies,       2020-01-04,       2020-01-05,       inpatient,      true
        soon,         soon,       2020-01-01,       2020-01-03,       inpatient,      false
        baby,         baby,       2020-01-01,       2020-01-04,       inpatient,      false
        recent-1,     recent,     2020-05-10,       2020-05-12,       inpatient,      false
        recent-open,  recent,     2020-05-20,       ,                 inpatient,      false
        recent-today, recent,     2020-06-01,       ,                 inpatient,      false
    """,
    "notes": """
        note_id, patient_id, encounter_id, written_at,       note_type,         text
        1,       back,       back-1,       2020-01-02 10:00, progress,          second
        2,       back,       back-1,       2020-01-01 11:00, progress,          first
        3,       back,       back-1,       2020-01-02 10:01, progress,          after
        4,       back,       back-1,       2020-01-02,       progress,          timeless
        5,       back,       back-1,       ,                 discharge_summary, undated
        6,       back,       ,             2020-01-01 12:00, progress,          unlinked
        7,       back,       back-1,       2020-01-06 09:00, progress,          addendum
        8,       back,       back-1,       2020-01-05,       progress,          lastday
        9,       dies,       dies,         2020-01-04,       progress,          admitted
        10,      dies,       dies,         2020-01-05,       progress,          expired
        11,      dies,       dies,         ,                 progress,          autopsy
    """,
    "codes": """
        patient_id, encounter_id, system,  code,  coded_at
        back,       back-1,       ICD10CM, I50.9,
        back,       back-1,       CPT,     93580,
        soon,       soon,         ICD10CM, J18.9, 2020-01-01 08:00
    """,
    "outcomes": """
        encounter_id, outcome,  value
        soon,         delirium, true
        late-1,       delirium, false
    """,
}


@pytest.fixture(scope="module")
def project(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stays")
    return make_project(folder, write_extract(folder / "source", **TABLES), top=LISTED)


@pytest.fixture(scope="module")
def stays_of(project):
    with extracted(project) as (scratch, extract):
        yield lambda name, **changes: Stays(
            project, Outcome(**load_outcome(name).model_dump() | changes), extract, scratch
        )


def labels(stays):
    return dict(stays.labels().select("encounter_id", "label").collect())


def contents(stays):
    return {row["encounter_id"]: row for row in stays.with_text(stays.contents).collect()}


def test_mortality_needs_a_day_in_hospital_and_a_known_end(stays_of):
    assert labels(stays_of("mortality")) == {
        **dict.fromkeys(["back-1", "late-1", "soon", "baby", "recent-1"], False),
        **dict.fromkeys(["late-2", "recent-open"]),
        "dies": True,
    }


def test_readmission_counts_from_discharge_and_needs_follow_up(stays_of):
    assert labels(stays_of("readmission-30d")) == {
        "back-1": True,  # on day 30
        "late-1": False,  # on day 31
        "back-2": False,  # a clinic visit
        "late-2": False,
        "soon": False,
        "recent-1": None,  # readmitted, but with 20 days of follow-up
    }


def test_a_death_within_the_window_is_told_apart_from_staying_well(stays_of):
    died = stays_of("readmission-30d").labels().where("died_instead").collect()
    assert {row["encounter_id"] for row in died} == {"late-2", "soon"}


@pytest.mark.slow
def test_the_background_holds_only_what_came_before(stays_of):
    records = stays_of("mortality").records
    rows = run_sql("outcomes/background", encounters=records.encounters, patients=records.patients)
    found = {row[0]: tuple(row[1:]) for row in rows.collect()}
    assert found["back-1"] == (pytest.approx(70, abs=0.01), None, 0, 0, 0, None)
    assert found["back-2"][2:] == (1, 0, 0, 34)
    assert found["back-clinic"][2:] == (2, 0, 0, 6)
    assert found["baby"][0] == 0
    assert contents(stays_of("mortality"))["back-1"]["age"] == found["back-1"][0]


@pytest.mark.slow
def test_follow_up_ends_where_a_busy_site_leaves_the_source(spark, tmp_path):
    days = {"stays": range(200), "leaves": range(60), "quiet": (0, 59)}
    visits = [
        (f"{site}{n}", site, date(2020, 1, 1) + timedelta(n)) for site in days for n in days[site]
    ]
    source = write_extract(
        tmp_path / "source",
        patients="\n".join(["patient_id", *(who for who, _, _ in visits)]),
        encounters="\n".join(
            ["encounter_id,patient_id,site,started_at,ended_at,encounter_type"]
            + [f"{who},{who},{site},{day},{day},inpatient" for who, site, day in visits]
        ),
    )
    with extracted(project := make_project(tmp_path, source, top=LISTED)) as (scratch, extract):
        found = labels(Stays(project, load_outcome("readmission-30d"), extract, scratch))
    expected = {
        "leaves29": False,
        "leaves30": None,
        "quiet59": False,
        "stays169": False,
        "stays170": None,
    }
    assert {key: found[key] for key in expected} == expected


def test_death_counts_from_admission(stays_of):
    assert labels(stays_of("death-30d")) == {
        **dict.fromkeys(["dies", "soon", "late-2"], True),
        **dict.fromkeys(["back-1", "late-1", "baby"], False),
        **dict.fromkeys(["recent-1", "recent-open"]),
    }


@pytest.mark.slow
def test_readmission_as_cms_counts_it_and_a_death_in_a_later_stay(spark, tmp_path):
    source = write_extract(
        tmp_path / "source",
        patients="""
            patient_id, death_date
            moved,
            other,      2021-01-01
            a,
            b,
            c,
        """,
        encounters="""
            encounter_id, patient_id, started_at,       ended_at,         encounter_type, died,  site,  disposition, planned
            first,        moved,      2020-01-01 10:00, 2020-01-05 12:00, inpatient,      false, ,      ,
            second,       moved,      2020-01-05 14:00, 2020-01-09 12:00, inpatient,      false, ,      ,
            within,       moved,      2020-01-06 09:00, 2020-01-06 11:00, inpatient,      false, ,      ,
            last,         moved,      2020-01-10 08:00, 2020-01-20 12:00, inpatient,      true,  ,      ,
            other,        other,      2020-06-01,       2020-06-03,       inpatient,      false, ,      ,
            next-day,     a,          2020-01-01,       2020-01-03,       inpatient,      ,      North, ,
            sent-on,      a,          2020-01-04,       2020-01-06,       inpatient,      ,      South, 02,
            walked-out,   a,          2020-01-10,       2020-01-12,       inpatient,      ,      South, Left AMA,
            then-planned, b,          2020-01-01,       2020-01-03,       inpatient,      ,      North, home,
            planned,      b,          2020-01-10,       2020-01-12,       inpatient,      ,      North, home,        yes
            unplanned,    b,          2020-01-13,       2020-01-15,       inpatient,      ,      North, home,        no
            then-watched, c,          2020-01-01,       2020-01-03,       inpatient,      ,      North, SNF,
            watched,      c,          2020-01-10,       2020-01-10,       Observation admission, , North, home,
        """.rstrip()
        # A weekly clinic, without which North would seem to have left the source.
        + "".join(
            f"\n{n},other,{date(2020, 6, 1) - timedelta(7 * n)},,outpatient,,North,,"
            for n in range(22)
        ),
    )
    with extracted(project := make_project(tmp_path, source, top=LISTED)) as (scratch, extract):
        readmitted, died = (
            labels(Stays(project, load_outcome(name), extract, scratch))
            for name in ("readmission-30d", "death-30d")
        )
    assert readmitted == {
        **dict.fromkeys(["first", "within", "other", "next-day", "sent-on", "walked-out"]),
        **dict.fromkeys(["second", "planned"], True),
        **dict.fromkeys(["then-planned", "unplanned", "then-watched"], False),
    }
    assert [died[stay] for stay in ("first", "second", "last", "other")] == [True] * 3 + [None]


@pytest.mark.slow
def test_a_discharge_without_a_time_follows_that_days_admission_and_notes(spark, tmp_path):
    source = write_extract(
        tmp_path / "source",
        patients="patient_id\np",
        encounters="""
            encounter_id, patient_id, started_at,       ended_at,   encounter_type
            day-case,     p,          2020-01-01 10:00, 2020-01-01, inpatient
            whole,        p,          2020-01-10 10:00, 2020-01-15, inpatient
            last-part,    p,          2020-01-13 10:00, 2020-01-15, inpatient
            much-later,   p,          2020-06-01 10:00, 2020-06-02, inpatient
        """,
        notes="""
            note_id, patient_id, encounter_id, written_at,       text
            1,       p,          whole,        2020-01-15 16:00, summary
            2,       p,          whole,        2020-01-16 09:00, addendum
        """,
    )
    with extracted(project := make_project(tmp_path, source, top=LISTED)) as (scratch, extract):
        stays = Stays(project, load_outcome("readmission-30d"), extract, scratch)
        assert labels(stays) == {
            "day-case": True,
            "whole": False,
            "last-part": None,
            "much-later": None,
        }
        assert contents(stays)["whole"]["text"] == "summary"


@pytest.mark.slow
@pytest.mark.parametrize(("keep", "word"), [("first", "first"), ("last", "second")])
def test_a_long_text_keeps_the_chosen_end(stays_of, keep, word):
    stays = stays_of(f"keeps-{keep}", notes={"max_words": 1, "keep": keep})
    rows = stays.with_text(stays.contents).where("encounter_id = 'back-1'").toArrow()
    text = Encounters.read(rows, stays.outcome.notes.word_limit).text
    assert [text.words[i] for i in text.ids[text.starts[0] : text.stops[0]]] == [word]


def test_a_supplied_outcome_needs_no_file(stays_of):
    given = {key: label for key, label in labels(stays_of("delirium")).items() if label is not None}
    assert given == {"soon": True, "late-1": False}
    with pytest.raises(TooFewLabelsError, match="did you mean 'mortality'"):
        stays_of("mortalty").labels()


def test_nothing_written_after_the_prediction_time_is_read(stays_of):
    read = contents(stays_of("mortality"))
    assert read["back-1"]["text"].split() == ["first", "unlinked", "second"]
    assert read["back-1"]["predicted_at"] == datetime(2020, 1, 2, 10)
    # This stay ended at its prediction time.
    assert read["dies"]["text"] == "admitted"
    assert (read["back-1"]["codes"], read["back-1"]["late_codes"]) == (["ICD10CM:I509"], True)
    assert read["soon"]["late_codes"] is False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "changes", "later_words"),
    [
        ("readmission-30d", {}, {"after", "timeless", "undated", "lastday"}),
        ("death-30d", {"prediction": {"after": "last_day"}}, {"after", "timeless"}),
    ],
)
def test_other_prediction_times(stays_of, name, changes, later_words):
    words = contents(stays_of(name, **changes))["back-1"]["text"].split()
    assert set(words) == {"first", "unlinked", "second"} | later_words


@pytest.mark.slow
def test_a_definition_chooses_notes_and_code_systems(stays_of):
    chosen = {"notes": {"types": ["discharge_summary"]}, "codes": {"systems": ["CPT"]}}
    stays = stays_of("summaries", prediction={"after": "end"}, **chosen)
    (row,) = contents(stays).values()
    assert (row["text"], row["codes"]) == ("undated", ["CPT:93580"])


@pytest.mark.slow
def test_looking_back_at_an_open_stay_sees_no_discharge_code_and_no_later_death(project, tmp_path):
    project = make_project(tmp_path, project.folder / "source", top=LISTED)
    with extracted(project, as_of=date(2020, 1, 4)) as (scratch, extract):
        stays = Stays(project, load_outcome("mortality"), extract, scratch)
        assert contents(stays)["back-1"]["codes"] is None
        with pytest.raises(TooFewLabelsError, match="`death_date` in the patients table"):
            Stays(project, load_outcome("death-30d"), extract, scratch).labels()
