"""Writes a native extract again as OMOP tables and as a FHIR bulk export."""

import base64
import csv
import json
import shutil

from tests.reference.values import documented_value

OMOP_SEX = {"female": 8532, "male": 8507}
OMOP_RACE = {"white": 8527, "black": 8516, "asian": 8515}
OMOP_ETHNICITY = {"hispanic": 38003563, "non_hispanic": 38003564}
OMOP_VISIT = {"inpatient": 9201, "newborn": 9201, "outpatient": 9202, "emergency": 9203}
OMOP_VOCABULARY = {"ICD9PROC": "ICD9Proc", "CPT": "CPT4"}
FHIR_CLASS = {"inpatient": "IMP", "newborn": "IMP", "outpatient": "AMB", "emergency": "EMER"}
FHIR_CATEGORY = {
    "white": "2106-3",
    "black": "2054-5",
    "asian": "2028-9",
    "american_indian": "1002-5",
    "pacific_islander": "2076-8",
    "other": "2131-1",
    "multiple": "2106-3 2054-5",
    "hispanic": "2135-2",
    "non_hispanic": "2186-5",
}
FHIR_SYSTEM = {
    "ICD9CM": "http://hl7.org/fhir/sid/icd-9-cm",
    "ICD9PROC": "http://hl7.org/fhir/sid/icd-9-cm",
    "ICD10CM": "http://hl7.org/fhir/sid/icd-10-cm",
    "ICD10PCS": "http://www.cms.gov/Medicare/Coding/ICD10",
    "CPT": "http://www.ama-assn.org/go/cpt",
    "LOINC": "http://loinc.org",
    "RXNORM": "http://www.nlm.nih.gov/research/umls/rxnorm",
}


def _rows(folder, table):
    with (folder / f"{table}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _value(row, column):
    return documented_value(column, row[column])


def _is_diagnosis(code):
    return code["system"].endswith("CM")


def _start(native, folder):
    folder.mkdir()
    for table in ("labels", "denominators"):
        shutil.copy(native / f"{table}.csv", folder)
    return [_rows(native, table) for table in ("patients", "encounters", "codes", "notes")]


def _numbered(values):
    return {value: number for number, value in enumerate(sorted(set(values)), 1)}


def write_omop(native, folder):
    patients, encounters, codes, notes = _start(native, folder)
    drugs, results = _rows(native, "medications"), _rows(native, "measurements")
    concepts = _numbered(
        (row["system"], row["code"]) for row in codes + drugs + results if row["code"]
    )
    names = {(drug["system"], drug["code"]): drug["name"] for drug in drugs}
    sites = _numbered(encounter["site"] for encounter in encounters)
    authors = _numbered(note["specialty"] for note in notes)

    def write(table, header, rows):
        with (folder / f"{table.upper()}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header.split(), *rows])

    def person(p):
        ids = [
            concepts.get(_value(p, column), 0)
            for column, concepts in (
                ("sex", OMOP_SEX),
                ("race", OMOP_RACE),
                ("ethnicity", OMOP_ETHNICITY),
            )
        ]
        return p["patient_id"], *map(int, p["birth_date"].split("-")), *ids, p["race"]

    def visit(e):
        kind = OMOP_VISIT.get(_value(e, "encounter_type"), 5083)
        discharge = {"true": 4216643, "false": 0}.get(e["died"])
        start, end = e["started_at"], e["ended_at"]
        return (
            e["encounter_id"],
            e["patient_id"],
            kind,
            start[:10],
            start,
            end[:10],
            end,
            sites[e["site"]],
            discharge,
        )

    def event(c, time="coded_at"):
        moment = c[time]
        return (
            c["patient_id"],
            c["encounter_id"],
            moment[:10],
            moment,
            concepts.get((c["system"], c["code"]), 0),
        )

    def note(n):
        ids, moment = (n["note_id"], n["patient_id"], n["encounter_id"]), n["written_at"]
        return *ids, moment[:10], moment, n["note_type"], n["text"], authors[n["specialty"]]

    write(
        "person",
        "person_id year_of_birth month_of_birth day_of_birth gender_concept_id race_concept_id "
        "ethnicity_concept_id race_source_value",
        map(person, patients),
    )
    write(
        "death",
        "person_id death_date",
        [(p["patient_id"], p["death_date"]) for p in patients if p["death_date"]],
    )
    write(
        "visit_occurrence",
        "visit_occurrence_id person_id visit_concept_id visit_start_date visit_start_datetime "
        "visit_end_date visit_end_datetime care_site_id discharged_to_concept_id",
        map(visit, encounters),
    )
    write(
        "condition_occurrence",
        "person_id visit_occurrence_id condition_start_date condition_start_datetime "
        "condition_source_concept_id",
        [event(code) for code in codes if _is_diagnosis(code)],
    )
    write(
        "procedure_occurrence",
        "person_id visit_occurrence_id procedure_date procedure_datetime "
        "procedure_source_concept_id",
        [event(code) for code in codes if not _is_diagnosis(code)],
    )
    write(
        "note",
        "note_id person_id visit_occurrence_id note_date note_datetime note_title note_text "
        "provider_id",
        map(note, notes),
    )
    write(
        "drug_exposure",
        "person_id visit_occurrence_id drug_exposure_start_date drug_exposure_start_datetime "
        "drug_concept_id drug_source_value",
        [(*event(drug, "given_at"), "" if drug["code"] else drug["name"]) for drug in drugs],
    )
    write(
        "measurement",
        "person_id visit_occurrence_id measurement_date measurement_datetime "
        "measurement_concept_id value_as_number unit_source_value",
        [(*event(row, "measured_at"), row["value"], row["unit"]) for row in results],
    )
    write("care_site", "care_site_name care_site_id", sites.items())
    write("provider", "specialty_source_value provider_id", authors.items())
    lines = [
        "\t".join([str(n), names.get((s, code), '"Open'), OMOP_VOCABULARY.get(s, s), code]) + "\n"
        for (s, code), n in concepts.items()
    ]
    header = "concept_id\tconcept_name\tvocabulary_id\tconcept_code\n"
    (folder / "CONCEPT.csv").write_text(header + "".join(lines))


def write_fhir(native, folder):
    patients, encounters, codes, notes = _start(native, folder)

    def write(kind, resources):
        lines = (json.dumps({"resourceType": kind, **each}) + "\n" for each in resources)
        (folder / f"{kind}.000.ndjson").write_text("".join(lines))

    def instant(moment):
        return moment.replace(" ", "T") + "Z" if moment else None

    def coded(code, **more):
        return {"coding": [{"code": code, **more}]}

    def patient(p):
        def extension(column):
            found = FHIR_CATEGORY.get(_value(p, column), "UNK").split()
            return {
                "url": f"http://hl7.org/fhir/us/core/StructureDefinition/us-core-{column}",
                "extension": [{"url": "ombCategory", "valueCoding": {"code": c}} for c in found],
            }

        return {
            "id": p["patient_id"],
            "birthDate": p["birth_date"],
            "gender": _value(p, "sex"),
            "deceasedDateTime": p["death_date"] or None,
            "extension": [extension("race"), extension("ethnicity")],
        }

    def encounter(e):
        discharge = {"true": coded("exp"), "false": coded("home")}.get(e["died"])
        return {
            "id": e["encounter_id"],
            "subject": {"reference": f"Patient/{e['patient_id']}"},
            "class": {"code": FHIR_CLASS.get(_value(e, "encounter_type"), "OBSENC")},
            "period": {"start": instant(e["started_at"]), "end": instant(e["ended_at"])},
            "serviceProvider": {"display": e["site"]},
            "hospitalization": {"dischargeDisposition": discharge},
        }

    def event(c, date_key, time="coded_at"):
        return {
            "subject": {"reference": f"urn:uuid:{c['patient_id']}"},
            "encounter": {"reference": f"Encounter/{c['encounter_id']}/_history/2"},
            "code": coded(c["code"], system=FHIR_SYSTEM.get(c["system"], "urn:local")),
            date_key: instant(c[time]),
        }

    def document(n):
        data = base64.b64encode(n["text"].encode()).decode()
        return {
            "id": n["note_id"],
            "subject": {"reference": f"Patient/{n['patient_id']}"},
            "date": instant(n["written_at"]),
            "type": {"text": n["note_type"]},
            "content": [{"attachment": {"contentType": "text/plain", "data": data}}],
            "context": {
                "encounter": [{"reference": f"Encounter/{n['encounter_id']}"}],
                "practiceSetting": {"text": n["specialty"]},
            },
        }

    def request(m):
        order = event(m, "authoredOn", "given_at")
        return {"medicationCodeableConcept": order.pop("code") | {"text": m["name"]}, **order}

    def observation(m):
        quantity = {"value": float(m["value"]), "unit": m["unit"]}
        return event(m, "effectiveDateTime", "measured_at") | {"valueQuantity": quantity}

    write("MedicationRequest", map(request, _rows(native, "medications")))
    write("Observation", map(observation, _rows(native, "measurements")))
    write("Patient", map(patient, patients))
    write("Encounter", map(encounter, encounters))
    write("Condition", [event(c, "recordedDate") for c in codes if _is_diagnosis(c)])
    write("Procedure", [event(c, "performedDateTime") for c in codes if not _is_diagnosis(c)])
    write("DocumentReference", map(document, notes))
