-- The code as billed comes first, since standard concepts merge codes that a phenotype tells
-- apart: the source concept's, else the source value, and only then a SNOMED concept.
-- Observations are read because OMOP files history and status codes there.
WITH events AS (
    SELECT
        'condition' AS domain,
        person_id,
        visit_occurrence_id,
        if(left(condition_start_datetime, 4) = left(condition_start_date, 4), condition_start_datetime, coalesce(condition_start_date, condition_start_datetime)) AS coded_at,
        condition_source_value AS written,
        condition_source_concept_id AS source_id,
        condition_concept_id AS standard_id,
        -- Preliminary diagnosis, in the present vocabulary and the earlier one.
        if(condition_status_concept_id IN ('32899', '4033240'), 'suspected', concat_ws(' ', concept_name, condition_status_source_value)) AS status,
        _file,
        _line
    FROM condition_occurrence
    LEFT JOIN names ON concept_id = condition_status_concept_id
    UNION ALL
    SELECT
        'procedure', person_id, visit_occurrence_id, if(left(procedure_datetime, 4) = left(procedure_date, 4), procedure_datetime, coalesce(procedure_date, procedure_datetime)),
        procedure_source_value, procedure_source_concept_id, procedure_concept_id, NULL, _file, _line
    FROM procedure_occurrence
    UNION ALL
    SELECT
        'observation', person_id, visit_occurrence_id, if(left(observation_datetime, 4) = left(observation_date, 4), observation_datetime, coalesce(observation_date, observation_datetime)),
        NULL, observation_source_concept_id, observation_concept_id,
        NULL, _file, _line
    FROM observation
    WHERE observation_source_concept_id <> '0'
),
concepts AS (
    SELECT concept_id, concept_code, concept_name, upper(vocabulary_id) AS vocabulary
    FROM concept
    WHERE upper(vocabulary_id) IN ('ICD9CM', 'ICD9PROC', 'ICD10CM', 'ICD10', 'ICD10PCS', 'CPT4', 'HCPCS', 'SNOMED')
),
read AS (
    SELECT
        *,
        try_cast(source_id AS BIGINT) AS id,
        -- The system that the source value's form gives.
        CASE
            -- Ids from two billion are a site's own concepts, whose numbers can look like codes.
            WHEN id >= 2000000000 AND NOT contains(written, '.') THEN NULL
            -- A prefix, a title or a second code: validation takes the cell apart.
            WHEN written RLIKE '[^\\w.]' AND (
                written RLIKE '(?i)(^|[:|;,(\\[]|\\s-)\\s*([A-Z][0-9][0-9A-Z]|E?[0-9]{3})\\.[0-9A-Z]{1,4}(\\s*[:|;,)\\]^]|\\s)'
                OR written RLIKE '(?i)([:|;,]|\\s-)\\s*([A-Z][0-9][0-9A-Z]\\.?[0-9A-Z]{0,4}|E?[0-9]{3}\\.[0-9]{1,2})$'
                OR written RLIKE '(?i)^[A-Z][0-9]{2}[0-9A-Z]{0,4}(\\s*[:|;,]|\\s-\\s)|^(ICD|CPT|HCPCS|SNOMED)[\\w-]*[:|]'
            ) THEN 'unsettled'
            WHEN domain = 'condition' THEN
                CASE
                    WHEN written RLIKE '^[0-9]{3}\\.?[0-9]{0,2}$' THEN 'ICD9CM'
                    -- V and E codes exist in both. OMOP gave most of each one's concepts ids in blocks.
                    WHEN written RLIKE '(?i)^(V[0-9]{2}|E[0-9]{3})\\.?[0-9]{0,2}$' THEN
                        CASE
                            WHEN id BETWEEN 44819000 AND 44837999 THEN 'ICD9CM'
                            WHEN id BETWEEN 35205000 AND 35225999 OR id BETWEEN 45532000 AND 45609999 THEN 'ICD10CM'
                            ELSE 'unsettled'
                        END
                    WHEN written RLIKE '(?i)^[A-Z][0-9][0-9A-Z]\\.?[0-9A-Z]{0,4}$' THEN 'ICD10CM'
                END
            WHEN written RLIKE '^[0-9]{2}\\.?[0-9]{0,2}$' THEN 'ICD9PROC'
            WHEN written RLIKE '(?i)^[0-9]{4}[0-9FTU]$' THEN 'CPT'
            WHEN written RLIKE '(?i)^[A-V][0-9]{4}$' THEN 'HCPCS'
            WHEN written RLIKE '(?i)^(?=.*[0-9])[0-9B-DF-HX][0-9A-HJ-NP-Z]{6}$' THEN 'ICD10PCS'
        END AS written_system
    FROM events
),
coded AS (
    SELECT
        e.*,
        CASE
            WHEN s.vocabulary <> 'SNOMED' THEN struct(s.concept_code AS code, s.vocabulary AS system)
            -- Since ICD-10 came, a bare number beside a mapped concept is a vendor's id and no ICD-9 code.
            WHEN written_system = 'ICD9CM' AND written RLIKE '^[0-9]+$' AND coded_at >= '2015-10-01' AND c.vocabulary IS NOT NULL
                THEN struct(c.concept_code AS code, c.vocabulary AS system)
            WHEN written_system IS NOT NULL THEN struct(written AS code, nullif(written_system, 'unsettled') AS system)
            WHEN s.vocabulary IS NOT NULL THEN struct(s.concept_code AS code, s.vocabulary AS system)
            WHEN c.vocabulary IS NOT NULL AND domain <> 'observation' THEN struct(c.concept_code AS code, c.vocabulary AS system)
        END AS chosen,
        -- A condition's own name may hold "suspected" further in, as a fetal abnormality's does.
        concat_ws(
            ' ',
            replace(status, '_', ' '),
            CASE WHEN standard_id IN ('4167217', '4210989') THEN 'family' WHEN standard_id = '4219847' THEN 'suspected' END,
            if(domain = 'observation' OR c.concept_name RLIKE '^(Family history|FH:|Suspected)', c.concept_name, NULL),
            if(written RLIKE '(?i)^(family h|fhx?\\b|r/o|ruled?.?out|suspected)', written, NULL)
        ) AS context
    FROM read e
    LEFT JOIN concepts s ON s.concept_id = e.source_id
    LEFT JOIN concepts c ON c.concept_id = e.standard_id
)
SELECT
    person_id AS patient_id,
    chosen.code,
    chosen.system,
    nullif(visit_occurrence_id, '0') AS encounter_id,
    coded_at,
    CASE
        WHEN chosen IS NULL THEN if(id >= 2000000000, 'local_concept', 'no_code')
        -- A Z or V code says itself that it is a history or a suspicion.
        WHEN context = '' OR chosen.code RLIKE '(^|:)[VZ][0-9]' THEN NULL
        WHEN context RLIKE '(?i)\\b(family|fh|fhx)\\b' THEN 'family_history'
        WHEN context RLIKE '(?i)\\b(ruled?[ -]?out|r/o|suspected|possible|differential|provisional|preliminary|excluded|refuted|unconfirmed|in error|erroneous)\\b'
            THEN 'unconfirmed'
    END AS _skipped,
    _file,
    _line
FROM coded
-- Most observations are answers and findings, and no codes.
WHERE chosen IS NOT NULL OR domain <> 'observation'
