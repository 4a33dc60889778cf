-- A known discharge concept says whether a visit ended in death. Concept 0 means home, but is
-- also what an unmapped value gets: with it, as with an unknown concept, the death table decides.
WITH visits AS (
    SELECT
        *,
        coalesce(discharged_to_concept_id, discharge_to_concept_id) AS discharged_to,
        CASE
            WHEN discharged_to IN ('4216643', '32218', '44814694') THEN 'died'
            WHEN discharged_to IN ('8536', '581476') THEN 'home'
            WHEN discharged_to IN ('4021968', '44814692', '44814693', '40482021') THEN 'against_advice'
            WHEN discharged_to IN ('9201', '8717', '32211', '38004279') THEN 'transfer'
            -- Skilled nursing, custodial care, hospice, psychiatry, rehabilitation, long-term care.
            WHEN discharged_to IN ('8863', '8827', '8546', '8971', '38004285', '38004277') THEN 'other'
        END AS known_disposition,
        -- A site's numbers could mean anything, but its words can be read.
        nullif(regexp_extract(coalesce(discharged_to_source_value, discharge_to_source_value), '.*[A-Za-z]{3}.*', 0), '') AS words,
        CASE
            -- Inpatient, emergency then inpatient, inpatient hospital, intensive care, acute care hospital.
            WHEN visit_concept_id IN ('9201', '262', '8717', '32037', '581379', '38004279') THEN 'inpatient'
            WHEN visit_concept_id IN ('9203', '8870') THEN 'emergency'
            -- Outpatient, outpatient hospital on and off campus, office, clinic, day surgery.
            WHEN visit_concept_id IN ('9202', '8756', '5084', '8940', '581477', '38004207', '8883') THEN 'outpatient'
            -- Observation stays and unmapped visits, among others.
            ELSE 'other'
        END AS encounter_type
    FROM visit_occurrence
),
died AS (
    SELECT person_id, min(left(death_date, 10)) AS day FROM death GROUP BY person_id
),
sites AS (
    SELECT care_site_id, min(care_site_name) AS name FROM care_site GROUP BY care_site_id
),
dated AS (
    SELECT
        v.*,
        d.day BETWEEN left(v.visit_start_date, 10) AND left(v.visit_end_date, 10) AS spans_death,
        encounter_type IN ('inpatient', 'emergency') AS in_hospital,
        EXISTS (SELECT 1 FROM death) AS has_deaths,
        -- With no death on record at all, deaths are not recorded.
        EXISTS (SELECT 1 FROM death) OR EXISTS (SELECT 1 FROM visits WHERE known_disposition = 'died') AS records_deaths
    FROM visits v
    LEFT JOIN died d ON d.person_id = v.person_id
)
SELECT
    v.visit_occurrence_id AS encounter_id,
    v.person_id AS patient_id,
    if(left(v.visit_start_datetime, 4) = left(v.visit_start_date, 4), v.visit_start_datetime, coalesce(v.visit_start_date, v.visit_start_datetime)) AS started_at,
    -- "Still patient": the end is then the day of the export.
    if(v.visit_type_concept_id = '32220', NULL, if(left(v.visit_end_datetime, 4) = left(v.visit_end_date, 4), v.visit_end_datetime, coalesce(v.visit_end_date, v.visit_end_datetime))) AS ended_at,
    coalesce(s.name, nullif(v.care_site_id, '0')) AS site,
    v.encounter_type,
    CASE
        WHEN known_disposition IS NOT NULL THEN known_disposition = 'died'
        WHEN in_hospital AND spans_death THEN true
        WHEN in_hospital AND has_deaths AND words IS NULL THEN false
    END AS died,
    coalesce(
        known_disposition,
        words,
        n.concept_name,
        CASE WHEN discharged_to <> '0' THEN 'other' WHEN discharged_to = '0' AND records_deaths THEN 'home' END
    ) AS disposition,
    v._file,
    v._line
FROM dated v
LEFT JOIN names n ON n.concept_id = discharged_to
LEFT JOIN sites s ON s.care_site_id = v.care_site_id
