-- A row for each coding of an Observation and of its components, such as a systolic pressure.
WITH parsed AS (
    SELECT
        * EXCEPT (resource),
        from_json(resource, '
            status STRING, subject STRUCT<reference STRING>, encounter STRUCT<reference STRING>,
            effectiveDateTime STRING, effectiveInstant STRING, effectivePeriod STRUCT<start STRING>, issued STRING,
            code STRUCT<coding ARRAY<STRUCT<system STRING, code STRING>>>,
            valueQuantity STRUCT<value STRING, comparator STRING, unit STRING, code STRING>, valueInteger STRING,
            component ARRAY<STRUCT<
                code STRUCT<coding ARRAY<STRUCT<system STRING, code STRING>>>,
                valueQuantity STRUCT<value STRING, comparator STRING, unit STRING, code STRING>, valueInteger STRING
            >>
        ') AS r
    FROM observation
)
SELECT
    coalesce(m.new_id, fhir_id(r.subject.reference)) AS patient_id,
    coding.code,
    if(coding.system RLIKE '(?i)loinc\\.org|113883\\.6\\.1$|snomed', coding.system, 'LOCAL') AS system,
    coalesce(part.valueQuantity.value, part.valueInteger) AS value,
    part.valueQuantity.comparator,
    coalesce(part.valueQuantity.code, part.valueQuantity.unit) AS unit,
    fhir_id(r.encounter.reference) AS encounter_id,
    coalesce(r.effectiveDateTime, r.effectiveInstant, r.effectivePeriod.start, r.issued) AS measured_at,
    CASE
        WHEN _outdated THEN 'older_version'
        WHEN r.status = 'entered-in-error' THEN 'entered_in_error'
        WHEN r.status IN ('cancelled', 'registered') THEN 'not_done'
    END AS _skipped,
    _file,
    _line
FROM parsed
LEFT JOIN merges m ON m.old_id = fhir_id(r.subject.reference)
LATERAL VIEW explode(array_prepend(coalesce(r.component, array()), struct(r.code, r.valueQuantity, r.valueInteger))) AS part
LATERAL VIEW explode(part.code.coding) AS coding
