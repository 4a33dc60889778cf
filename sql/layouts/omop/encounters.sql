-- A visit ended in death if its discharge says so (concept 4216643). One that does not say
-- did, if it is a hospital stay that spans the day of death.
WITH visits AS (
    SELECT
        *,
        nullif(coalesce(discharged_to_concept_id, discharge_to_concept_id), '0') AS discharged_to,
        CASE
            -- Inpatient, emergency then inpatient, inpatient hospital, intensive care.
            WHEN visit_concept_id IN ('9201', '262', '8717', '32037') THEN 'inpatient'
            WHEN visit_concept_id IN ('9203', '8870') THEN 'emergency'
            -- Outpatient, outpatient hospital, office, ambulatory clinic, day surgery.
            WHEN visit_concept_id IN ('9202', '8756', '581477', '38004207', '8883') THEN 'outpatient'
            WHEN visit_concept_id <> '0' THEN 'other'
        END AS encounter_type
    FROM visit_occurrence
),
died AS (
    SELECT person_id, min(left(death_date, 10)) AS day FROM death GROUP BY person_id
),
sites AS (
    SELECT care_site_id, min(care_site_name) AS name FROM care_site GROUP BY care_site_id
)
SELECT
    v.visit_occurrence_id AS encounter_id,
    v.person_id AS patient_id,
    coalesce(v.visit_start_datetime, v.visit_start_date) AS started_at,
    coalesce(v.visit_end_datetime, v.visit_end_date) AS ended_at,
    coalesce(s.name, nullif(v.care_site_id, '0')) AS site,
    v.encounter_type,
    CASE
        WHEN v.discharged_to IS NOT NULL THEN v.discharged_to = '4216643'
        -- With no death on record at all, deaths are not recorded.
        WHEN v.encounter_type IN ('inpatient', 'emergency') AND EXISTS (SELECT 1 FROM death)
            THEN coalesce(d.day BETWEEN left(v.visit_start_date, 10) AND left(v.visit_end_date, 10), false)
    END AS died,
    v._file,
    v._line
FROM visits v
LEFT JOIN died d ON d.person_id = v.person_id
LEFT JOIN sites s ON s.care_site_id = v.care_site_id
