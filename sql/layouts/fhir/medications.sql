-- What was ordered, given or reported as taken: a row for each coding, or one for a bare name.
WITH resources AS (
    SELECT resource, _outdated, _file, _line FROM medicationrequest
    UNION ALL
    SELECT resource, _outdated, _file, _line FROM medicationadministration
    UNION ALL
    SELECT resource, _outdated, _file, _line FROM medicationstatement
),
parsed AS (
    SELECT
        * EXCEPT (resource),
        from_json(resource, '
            status STRING, intent STRING, doNotPerform BOOLEAN, subject STRUCT<reference STRING>,
            encounter STRUCT<reference STRING>, context STRUCT<reference STRING>,
            medicationCodeableConcept STRUCT<text STRING, coding ARRAY<STRUCT<system STRING, code STRING, display STRING>>>,
            medicationReference STRUCT<reference STRING, display STRING>,
            contained ARRAY<STRUCT<
                id STRING, code STRUCT<text STRING, coding ARRAY<STRUCT<system STRING, code STRING, display STRING>>>
            >>,
            authoredOn STRING, effectiveDateTime STRING, effectivePeriod STRUCT<start STRING>, dateAsserted STRING
        ') AS r
    FROM resources
),
drugs AS (
    SELECT from_json(resource, '
        id STRING, code STRUCT<text STRING, coding ARRAY<STRUCT<system STRING, code STRING, display STRING>>>
    ') AS d
    FROM medication
    WHERE NOT _outdated
),
described AS (
    SELECT
        p.*,
        fhir_id(r.subject.reference) AS subject,
        coalesce(
            r.medicationCodeableConcept,
            get(filter(r.contained, c -> concat('#', c.id) = r.medicationReference.reference), 0).code,
            d.code
        ) AS drug
    FROM parsed p
    LEFT JOIN drugs ON d.id = fhir_id(r.medicationReference.reference)
)
SELECT
    coalesce(m.new_id, subject) AS patient_id,
    coding.code,
    if(coding.system RLIKE '(?i)(rxnorm|/ndc|/atc|113883\\.6\\.(88|69|73))$|snomed', coding.system, 'LOCAL') AS system,
    coalesce(coding.display, drug.text, r.medicationReference.display) AS name,
    coalesce(fhir_id(r.encounter.reference), fhir_id(r.context.reference)) AS encounter_id,
    coalesce(r.authoredOn, r.effectiveDateTime, r.effectivePeriod.start, r.dateAsserted) AS given_at,
    CASE
        WHEN _outdated THEN 'older_version'
        WHEN r.status = 'entered-in-error' THEN 'entered_in_error'
        WHEN r.status IN ('cancelled', 'draft', 'not-done', 'not-taken', 'intended') OR r.doNotPerform
            OR r.intent = 'proposal' THEN 'not_done'
        WHEN coalesce(coding.code, coding.display, drug.text, r.medicationReference.display) IS NULL THEN 'no_drug'
    END AS _skipped,
    _file,
    _line
FROM described
LEFT JOIN merges m ON m.old_id = subject
LATERAL VIEW OUTER explode(drug.coding) AS coding
