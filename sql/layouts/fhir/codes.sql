-- A Condition's codings are translations of one diagnosis, and a coarser one can mislead: ICD-9
-- has one code for a septal defect and an open foramen. Only those of its best system are read,
-- and all of a Procedure's. A line that is not JSON is kept, for validation to reject.
WITH resources AS (
    SELECT true AS is_condition, resource, _outdated, _file, _line FROM `condition`
    UNION ALL
    SELECT false, resource, _outdated, _file, _line FROM `procedure`
),
parsed AS (
    SELECT
        * EXCEPT (resource),
        from_json(resource, '
            resourceType STRING, status STRING,
            verificationStatus STRING,
            code STRUCT<coding ARRAY<STRUCT<system STRING, code STRING>>>,
            subject STRUCT<reference STRING>, encounter STRUCT<reference STRING>,
            recordedDate STRING, onsetDateTime STRING, onsetPeriod STRUCT<start STRING>,
            performedDateTime STRING, performedPeriod STRUCT<start STRING>
        ') AS r
    FROM resources
),
ranked AS (
    SELECT
        *,
        fhir_id(r.subject.reference) AS subject,
        fhir_id(r.encounter.reference) AS encounter_id,
        filter(
            transform(r.code.coding, c -> struct(c.code, c.system, CASE
                -- The usual names first, which need no pattern.
                WHEN c.system = 'http://hl7.org/fhir/sid/icd-10-cm' THEN 1
                WHEN c.system = 'http://hl7.org/fhir/sid/icd-9-cm' THEN 3
                WHEN c.system = 'http://www.ama-assn.org/go/cpt' THEN 4
                WHEN c.system = 'http://snomed.info/sct' THEN 5
                WHEN c.system RLIKE '(?i)icd-?10-?(cm|pcs)|cms.gov/Medicare/Coding/ICD10|113883\\.6\\.(90|4)$' THEN 1
                WHEN c.system RLIKE '(?i)icd-?10$|113883\\.6\\.3$' THEN 2
                WHEN c.system RLIKE '(?i)icd-?9|113883\\.6\\.(2|103|104)$' THEN 3
                WHEN c.system RLIKE '(?i)/cpt$|hcpcs|113883\\.6\\.(12|285)$' THEN 4
                WHEN c.system RLIKE '(?i)snomed|113883\\.6\\.96$' THEN 5
                -- Under another name or none, a dotted code still shows its system.
                WHEN c.code RLIKE '^([A-Z][0-9][0-9A-Z]\\.[0-9A-Z]{1,4}|E?[0-9]{3}\\.[0-9]{1,2})$' THEN 6
            END AS rank)),
            c -> c.rank IS NOT NULL AND c.code IS NOT NULL
        ) AS codings
    FROM parsed
),
dated_encounters AS (
    SELECT DISTINCT if(period IS NULL, NULL, id) AS id
    FROM encounter
    LATERAL VIEW json_tuple(resource, 'id', 'period') AS id, period
)
SELECT
    coalesce(m.new_id, subject) AS patient_id,
    coding.code,
    CASE
        -- FHIR has one name for ICD-9's diagnoses and procedures.
        WHEN coding.rank = 3 THEN if(is_condition, 'ICD9CM', 'ICD9PROC')
        WHEN coding.rank < 6 THEN coding.system
    END AS system,
    encounter_id,
    -- An onset can be years before the coding, so an encounter's date is the better guess.
    coalesce(
        r.recordedDate, r.performedDateTime, r.performedPeriod.start,
        if(e.id IS NULL, coalesce(r.onsetDateTime, r.onsetPeriod.start), NULL)
    ) AS coded_at,
    CASE
        WHEN _outdated THEN 'older_version'
        -- The status is left as JSON, since it may be a code, a display or only text.
        WHEN r.status = 'entered-in-error' OR r.verificationStatus RLIKE '(?i)in.error|erroneous' THEN 'entered_in_error'
        WHEN r.status IN ('not-done', 'preparation') THEN 'not_done'
        WHEN r.verificationStatus RLIKE '(?i)refuted|(un|not )confirmed|provisional|differential|ruled?.?out|suspected' THEN 'unconfirmed'
        WHEN coding IS NULL AND r.resourceType IS NOT NULL THEN 'no_code'
    END AS _skipped,
    _file,
    _line
FROM ranked
LEFT JOIN merges m ON m.old_id = subject
LEFT JOIN dated_encounters e ON e.id = encounter_id
LATERAL VIEW OUTER explode(filter(codings, c -> NOT is_condition OR c.rank = array_min(codings.rank))) AS coding
