-- The code as billed: the source concept's, or else the source value. Standard concepts are not
-- used, since they merge codes that a phenotype tells apart. Observations are read because OMOP
-- files history and status codes there.
WITH events AS (
    SELECT
        'condition' AS domain,
        person_id,
        visit_occurrence_id,
        coalesce(condition_start_datetime, condition_start_date) AS coded_at,
        condition_source_value AS written,
        condition_source_concept_id AS concept_id,
        _file,
        _line
    FROM condition_occurrence
    UNION ALL
    SELECT
        'procedure', person_id, visit_occurrence_id, coalesce(procedure_datetime, procedure_date),
        procedure_source_value, procedure_source_concept_id, _file, _line
    FROM procedure_occurrence
    UNION ALL
    SELECT
        'observation', person_id, visit_occurrence_id, coalesce(observation_datetime, observation_date),
        NULL, observation_source_concept_id, _file, _line
    FROM observation
),
coded AS (
    SELECT
        e.*,
        coalesce(c.concept_code, e.written) AS code,
        CASE
            WHEN c.concept_id IS NOT NULL THEN
                CASE
                    WHEN upper(c.vocabulary_id) = 'CPT4' THEN 'CPT'
                    WHEN upper(c.vocabulary_id) IN ('ICD9CM', 'ICD9PROC', 'ICD10CM', 'ICD10PCS', 'HCPCS', 'SNOMED')
                        THEN upper(c.vocabulary_id)
                END
            -- Ids from two billion are a site's own concepts, whatever their values look like.
            WHEN try_cast(e.concept_id AS BIGINT) >= 2000000000 THEN NULL
            WHEN e.domain = 'condition' THEN
                CASE
                    WHEN e.written RLIKE '^[0-9]{3}\\.?[0-9]{0,2}$' THEN 'ICD9CM'
                    -- V and E codes exist in both. OMOP gave most of each one's concepts ids in blocks.
                    WHEN e.written RLIKE '(?i)^(V[0-9]{2}|E[0-9]{3})\\.?[0-9]{0,2}$' THEN
                        CASE
                            WHEN try_cast(e.concept_id AS BIGINT) BETWEEN 44819000 AND 44837999 THEN 'ICD9CM'
                            WHEN try_cast(e.concept_id AS BIGINT) BETWEEN 35205000 AND 35225999 THEN 'ICD10CM'
                            WHEN try_cast(e.concept_id AS BIGINT) BETWEEN 45532000 AND 45609999 THEN 'ICD10CM'
                            ELSE 'either'
                        END
                    WHEN e.written RLIKE '(?i)^[A-Z][0-9][0-9A-Z]\\.?[0-9A-Z]{0,4}$' THEN 'ICD10CM'
                END
            WHEN e.written RLIKE '^[0-9]{2}\\.?[0-9]{0,2}$' THEN 'ICD9PROC'
            WHEN e.written RLIKE '(?i)^[0-9]{4}[0-9FTU]$' THEN 'CPT'
            WHEN e.written RLIKE '(?i)^[A-V][0-9]{4}$' THEN 'HCPCS'
            WHEN e.written RLIKE '(?i)^(?=.*[0-9])[0-9B-DF-HX][0-9A-HJ-NP-Z]{6}$' THEN 'ICD10PCS'
        END AS system
    FROM events e
    LEFT JOIN concept c ON c.concept_id = e.concept_id AND c.concept_id <> '0'
)
SELECT
    person_id AS patient_id,
    code,
    -- Validation settles these by the official lists, or by the date.
    nullif(system, 'either') AS system,
    nullif(visit_occurrence_id, '0') AS encounter_id,
    coded_at,
    system IS NULL AS _skipped,
    _file,
    _line
FROM coded
