-- One row for each coding of a Condition or a Procedure. Skipped: other vocabularies, and what was
-- refuted, not done or entered in error. A line that is not JSON is kept, for validation to reject.
WITH resources AS (
    SELECT 'ICD9CM' AS icd9, * FROM `condition`
    UNION ALL
    SELECT 'ICD9PROC', * FROM `procedure`
),
parsed AS (
    SELECT
        icd9,
        from_json(resource, '
            resourceType STRING, status STRING,
            verificationStatus STRUCT<coding ARRAY<STRUCT<code STRING>>>,
            code STRUCT<coding ARRAY<STRUCT<system STRING, code STRING>>>,
            subject STRUCT<reference STRING>, encounter STRUCT<reference STRING>,
            recordedDate STRING, onsetDateTime STRING, onsetPeriod STRUCT<start STRING>,
            performedDateTime STRING, performedPeriod STRUCT<start STRING>
        ') AS r,
        _file,
        _line
    FROM resources
),
codings AS (
    SELECT
        *,
        CASE
            WHEN coding.system RLIKE '(?i)icd-?10-?cm|113883\\.6\\.90$' THEN 'ICD10CM'
            WHEN coding.system RLIKE '(?i)icd-?10-?pcs|cms.gov/Medicare/Coding/ICD10|113883\\.6\\.4$' THEN 'ICD10PCS'
            WHEN coding.system RLIKE '(?i)icd-?9|113883\\.6\\.(2|103|104)$' THEN icd9
            WHEN coding.system RLIKE '(?i)/cpt$|113883\\.6\\.12$' THEN 'CPT'
            WHEN coding.system RLIKE '(?i)hcpcs|113883\\.6\\.285$' THEN 'HCPCS'
            WHEN coding.system RLIKE '(?i)snomed|113883\\.6\\.96$' THEN 'SNOMED'
        END AS system
    FROM parsed
    LATERAL VIEW OUTER posexplode(r.code.coding) AS position, coding
)
SELECT
    regexp_extract(r.subject.reference, '([^/:]+)(/_history/.*)?$') AS patient_id,
    coding.code,
    system,
    regexp_extract(r.encounter.reference, '([^/:]+)(/_history/.*)?$') AS encounter_id,
    -- An onset can be years before the coding, so an encounter's date is the better guess.
    coalesce(
        r.recordedDate, r.performedDateTime, r.performedPeriod.start,
        if(r.encounter.reference IS NULL, coalesce(r.onsetDateTime, r.onsetPeriod.start), NULL)
    ) AS coded_at,
    (system IS NULL AND r.resourceType IS NOT NULL)
        OR r.status IN ('not-done', 'preparation', 'entered-in-error')
        OR exists(r.verificationStatus.coding, c -> c.code IN ('refuted', 'entered-in-error')) AS _skipped,
    if(position > 0, concat(_file, ', coding ', position + 1), _file) AS _file,
    _line
FROM codings
