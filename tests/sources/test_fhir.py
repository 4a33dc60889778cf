"""One bulk export, read as FHIR R4 and US Core mean it. Each id names its case."""

import base64
import json
from datetime import date, datetime

import pytest

from tests.extracts import rows_of, validated

pytestmark = pytest.mark.slow

ICD10, ICD9 = "http://hl7.org/fhir/sid/icd-10-cm", "http://hl7.org/fhir/sid/icd-9-cm"
SNOMED, LOINC = "http://snomed.info/sct", "http://loinc.org"
RXNORM = "http://www.nlm.nih.gov/research/umls/rxnorm"


def coded(*codings):
    return {"coding": [{"system": system, "code": code} for system, code in codings]}


def to(target):
    return {"reference": target}


def resource(kind, name, who="p", **fields):
    return {"resourceType": kind, "id": name, "subject": to(f"Patient/{who}"), **fields}


def patient(name, link=None, **fields):
    links = [{"type": link[0], "other": to(f"Patient/{link[1]}")}] if link else None
    return {"resourceType": "Patient", "id": name, "birthDate": "1980", "link": links, **fields}


def encounter(name, kind, who="p", **fields):
    return resource("Encounter", name, who, **{"class": kind, "period": {"start": "2020"}} | fields)


def condition(*codings, who="p", status="confirmed", **fields):
    known = {"code": coded(*codings), "verificationStatus": coded((None, status))}
    return resource("Condition", None, who, **{"recordedDate": "2020-01-02"} | known | fields)


def inline(text, kind="text/plain"):
    return {"contentType": kind, "data": base64.b64encode(text.encode()).decode()}


def document(name, attachment, visit="IMP", **fields):
    known = {"content": [{"attachment": attachment}], "context": {"encounter": [to(visit)]}}
    return resource("DocumentReference", name, **{"status": "current"} | known | fields)


def report(name, **fields):
    return resource("DiagnosticReport", name, encounter=to("Encounter/IMP"), **fields)


def result(code, value, **fields):
    return {"code": coded((LOINC, code)), "valueQuantity": {"value": value, "code": "%"} | fields}


RESOURCES = [
    patient(
        "p",
        gender="female",
        meta={"lastUpdated": "2021-01-02T00:00:00Z"},
        address=[{"district": "Fulton"}],
    ),
    patient("p", gender="male", meta={"lastUpdated": "2021-01-02T01:00:00+02:00"}),
    patient("oldest", ("replaced-by", "older"), deceasedDateTime="2022-03-04"),
    patient("older", ("replaced-by", "new")),
    patient("new", ("replaces", "not-exported")),
    patient("one", ("replaced-by", "two")),
    patient("two", ("replaced-by", "one")),
    {"resourceType": "Location", "id": "1", "name": "North"},
    encounter(
        "IMP",
        {"code": "IMP"},
        location=[{"location": to("Location/1")}],
        priority=coded((None, "EL")),
        hospitalization={"dischargeDisposition": coded((None, "aadvice"))},
    ),
    encounter(
        "display",
        {"code": "4", "display": "Inpatient"},
        type=[{"text": "Newborn care"}],
        location=[{"location": {"display": "South"}}],
        hospitalization={
            "dischargeDisposition": {
                "coding": [{"system": "urn:x", "code": "1", "display": "Expired"}]
            }
        },
    ),
    encounter(
        "type", {"code": "UNK"}, "oldest", type=[{"text": "Elective"}, {"text": "Office Visit"}]
    ),
    encounter("observed", {"code": "OBSENC"}),
    encounter("letter", {"code": "I"}, type=[{"text": "Hospital Encounter"}]),
    encounter("booked", {"code": "AMB"}, status="planned"),
    encounter("undated", {"code": "AMB"}, period=None),
    condition((ICD9, "745.5"), (ICD10, "Q21.12"), (SNOMED, "70142008"), ("urn:x", "HOLE")),
    condition((SNOMED, "204315000"), who="not-exported"),
    condition(("http://hl7.org/fhir/sid/icd-10", "I10X"), encounter=to("Encounter/booked")),
    condition(
        (None, "E11.9"), encounter=to("Encounter/gone"), recordedDate=None, onsetDateTime="2019-05"
    ),
    condition((ICD10, "Q21.0"), recordedDate="2020-12-31T23:30:00-05:00"),
    condition((ICD10, "Q21.3"), status="differential"),
    condition((ICD10, "Q21.3"), status="refuted"),
    condition((ICD10, "Q21.3"), verificationStatus={"text": "Ruled out"}),
    condition((ICD10, "Q21.3"), verificationStatus="refuted"),
    condition((ICD10, "Q21.3"), id="c", meta={"versionId": "9"}),
    condition((ICD10, "Q21.3"), id="c", meta={"versionId": "10"}, status="entered-in-error"),
    condition((ICD10, "Q21.3"), id="deleted"),
    {
        "resourceType": "Bundle",
        "entry": [{"request": {"method": "DELETE", "url": "Condition/deleted"}}],
    },
    condition(("urn:x", "HOLE")),
    resource("Procedure", "x", code=coded((ICD9, "35.52")), performedDateTime="2020-01-02"),
    document("plain", inline("Plain.")),
    document("binary", {"url": "https://ehr.example.org/Binary/b"}),
    {"resourceType": "Binary", "id": "b", **inline("<p>Linked.</p>", "text/html")},
    document("link", {"url": "Binary/gone"}),
    document("pdf", inline("%PDF", "application/pdf")),
    document("mistake", inline("Wrong chart."), docStatus="entered-in-error"),
    document("draft", inline("Draft."), status="superseded"),
    document("earlier", inline("Earlier visit."), "observed", status="superseded"),
    document("first", inline("First."), "display"),
    document(
        "amended",
        inline("Amended."),
        relatesTo=[
            {"code": "replaces", "target": to(f"DocumentReference/{earlier}")}
            for earlier in ("first", "amended/_history/1")
        ],
    ),
    report("plain", presentedForm=[inline("Plain.")]),
    report("echo", presentedForm=[inline("Echo.")], category=[coded((LOINC, "LP29708-2"))]),
    report("short", conclusion="Normal."),
    report("panel"),
    resource("Observation", "a", "older", effectiveDateTime="2020", **result("4548-4", 7.2)),
    resource("Observation", "b", issued="2020", component=[result("4548-4", 7, comparator="<")]),
    resource("Observation", "c", effectiveDateTime="2020", **result("2160-0", 1.1)),
    resource("MedicationRequest", "a", authoredOn="2020", medicationReference=to("Medication/m")),
    {"resourceType": "Medication", "id": "m", "code": coded((RXNORM, "860975"))},
    *(
        resource(
            "MedicationStatement",
            status,
            status=status,
            dateAsserted="2020",
            medicationCodeableConcept={"text": "Metformin"},
        )
        for status in ("active", "not-taken")
    ),
]


@pytest.fixture(scope="module")
def fhir(spark, tmp_path_factory):
    source = tmp_path_factory.mktemp("fhir") / "source"
    source.mkdir()
    by_kind = {}
    for each in RESOURCES:
        given = {key: value for key, value in each.items() if value is not None}
        by_kind.setdefault(each["resourceType"], []).append(json.dumps(given))
    by_kind["Condition"] += ['{"cut', '{"a":' * 100_000]
    for kind, lines in by_kind.items():
        (source / f"{kind}.ndjson").write_text("\n".join(lines))
    settings = {"layout": "fhir", "time_zone": "America/New_York", "attributes": ["county"]}
    return validated(spark, source, {"4548-4", "860975"}, {"metformin"}, **settings)


def test_the_later_version_wins_and_merged_patients_are_one(fhir):
    assert rows_of(fhir.records.patients, "patient_id", "sex", "death_date", "county") == {
        ("p", "female", None, "Fulton"),
        ("new", "unknown", date(2022, 3, 4), None),
        ("one", "unknown", None, None),
        ("two", "unknown", None, None),
    }


def test_encounters(fhir):
    columns = "encounter_id patient_id encounter_type site disposition died planned"
    assert rows_of(fhir.records.encounters, *columns.split()) == {
        ("IMP", "p", "inpatient", "North", "against_advice", False, True),
        ("display", "p", "inpatient", "South", "died", True, None),
        ("type", "new", "outpatient", None, "unknown", None, None),
        ("observed", "p", "other", None, "unknown", None, None),
        ("letter", "p", "inpatient", None, "unknown", None, None),
    }


def test_a_condition_is_one_diagnosis_and_needs_no_encounter(fhir):
    day = datetime(2020, 1, 2)
    assert rows_of(fhir.records.codes, "patient_id", "system", "code", "coded_at") == {
        ("p", "ICD10CM", "Q2112", day),
        ("new", "SNOMED", "204315000", day),
        ("p", "ICD10CM", "I10", day),
        ("p", "ICD10CM", "E119", datetime(2019, 5, 1)),
        ("p", "ICD10CM", "Q210", datetime(2020, 12, 31, 23, 30)),
        ("p", "ICD9PROC", "3552", day),
    }


def test_notes(fhir):
    notes = fhir.records.with_text(fhir.records.note_index)
    assert rows_of(notes, "note_id", "text", "specialty") == {
        ("plain", "Plain.", "unknown"),
        ("binary", "Linked.", "unknown"),
        ("earlier", "Earlier visit.", "unknown"),
        ("amended", "Amended.", "unknown"),
        ("DiagnosticReport/echo", "Echo.", "cardiology"),
        ("DiagnosticReport/short", "Normal.", "unknown"),
    }


def test_named_drugs_and_results(fhir):
    assert rows_of(fhir.records.medications, "code", "name") == {
        ("860975", None),
        (None, "Metformin"),
    }
    assert rows_of(
        fhir.records.measurements, "patient_id", "code", "comparator", "value", "unit"
    ) == {
        ("new", "4548-4", None, 7.2, "%"),
        ("p", "4548-4", "<", 7, "%"),
    }


def test_each_reason_for_skipping_has_its_count(fhir):
    skipped = {}
    for (table, rule), count in fhir.broken.items():
        if rule.startswith("skipped_"):
            skipped.setdefault(table, {})[rule.removeprefix("skipped_")] = count
    assert skipped == {
        "patients": {"older_version": 1, "merged": 2},
        "encounters": {"not_done": 1, "no_period": 1},
        "codes": {"unconfirmed": 4, "older_version": 2, "entered_in_error": 1, "no_code": 1},
        "notes": {
            "linked": 1,
            "not_text": 1,
            "entered_in_error": 1,
            "superseded": 2,
            "also_a_document": 1,
        },
        "medications": {"not_done": 1},
    }
    # The two lines that are not JSON.
    assert fhir.broken["codes", "missing_code"] == 2
