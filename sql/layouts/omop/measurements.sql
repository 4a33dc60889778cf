-- A row for the standard concept and one for the source's code, as a definition may name either.
WITH concepts AS (
    SELECT concept_id, concept_code, upper(vocabulary_id) AS vocabulary
    FROM concept
    WHERE concept_id <> '0'
)
SELECT
    m.person_id AS patient_id,
    coding.code,
    CASE
        WHEN coding.system IN ('LOINC', 'SNOMED', 'CPT4') THEN coding.system
        WHEN coding.system IS NULL AND coding.code RLIKE '^[0-9]{1,7}-[0-9]$' THEN 'LOINC'
        ELSE 'LOCAL'
    END AS system,
    -- The operators are =, <, <=, > and >=. With any other, the number's meaning is unknown.
    if(coalesce(m.operator_concept_id, '0') IN ('0', '4172703', '4171756', '4171754', '4172704', '4171755'), m.value_as_number, NULL) AS value,
    CASE
        WHEN m.operator_concept_id IN ('4171756', '4171754') THEN '<'
        WHEN m.operator_concept_id IN ('4172704', '4171755') THEN '>'
    END AS comparator,
    coalesce(u.concept_code, m.unit_source_value) AS unit,
    nullif(m.visit_occurrence_id, '0') AS encounter_id,
    if(left(m.measurement_datetime, 4) = left(m.measurement_date, 4), m.measurement_datetime, coalesce(m.measurement_date, m.measurement_datetime)) AS measured_at,
    m._file,
    m._line
FROM measurement m
LEFT JOIN concepts c ON c.concept_id = m.measurement_concept_id
LEFT JOIN concepts s ON s.concept_id = m.measurement_source_concept_id
LEFT JOIN concepts u ON u.concept_id = m.unit_concept_id
LATERAL VIEW explode(array_distinct(array(
    struct(c.concept_code AS code, c.vocabulary AS system),
    struct(coalesce(s.concept_code, m.measurement_source_value) AS code, s.vocabulary AS system)
))) AS coding
WHERE coding.code IS NOT NULL
