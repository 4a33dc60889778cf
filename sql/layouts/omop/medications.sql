-- A row for the standard concept and one for the source concept, as a definition may name either.
WITH concepts AS (
    SELECT concept_id, concept_name, concept_code, upper(vocabulary_id) AS vocabulary
    FROM concept
    WHERE concept_id <> '0'
)
SELECT
    d.person_id AS patient_id,
    coding.code,
    if(coding.system IN ('RXNORM', 'NDC', 'ATC', 'HCPCS'), coding.system, 'LOCAL') AS system,
    coalesce(c.concept_name, s.concept_name, d.drug_source_value) AS name,
    nullif(d.visit_occurrence_id, '0') AS encounter_id,
    if(left(d.drug_exposure_start_datetime, 4) = left(d.drug_exposure_start_date, 4), d.drug_exposure_start_datetime, coalesce(d.drug_exposure_start_date, d.drug_exposure_start_datetime)) AS given_at,
    d._file,
    d._line
FROM drug_exposure d
LEFT JOIN concepts c ON c.concept_id = d.drug_concept_id
LEFT JOIN concepts s ON s.concept_id = d.drug_source_concept_id
LATERAL VIEW explode(array_distinct(array(
    struct(c.concept_code AS code, c.vocabulary AS system),
    struct(coalesce(s.concept_code, d.drug_source_value) AS code, s.vocabulary AS system)
))) AS coding
WHERE coding.code IS NOT NULL
