-- A note's class gives its type, unless it says no more than "note". Then the title does, or
-- else the type concept. The specialty is the author's.
WITH note_kinds AS (
    SELECT
        k.id,
        CASE k.id
            WHEN '44814637' THEN 'discharge_summary'
            WHEN '44814638' THEN 'history_physical'
            WHEN '44814641' THEN 'imaging'
            WHEN '44814644' THEN 'nursing'
            WHEN '44814646' THEN 'emergency'
            ELSE c.concept_name
        END AS name,
        name RLIKE '(?i)^(ehr ?)?(clinical |hospital |inpatient |outpatient )?(note|report|document|record)?$' AS is_vague
    FROM (SELECT DISTINCT explode(array(note_class_concept_id, note_type_concept_id)) AS id FROM note) k
    LEFT JOIN names c ON c.concept_id = k.id
    WHERE k.id <> '0'
),
authors AS (
    SELECT
        provider_id,
        min(CASE
            WHEN specialty_concept_id = '38004451' THEN 'cardiology'
            WHEN specialty_concept_id = '38004497' THEN 'cardiac_surgery'
            WHEN specialty_concept_id = '38004458' THEN 'neurology'
            WHEN specialty_concept_id = '38004477' THEN 'pediatrics'
            WHEN specialty_concept_id IN ('38004446', '38004453', '38004456', '38003851') THEN 'primary_care'
            ELSE coalesce(c.concept_name, specialty_source_value)
        END) AS specialty
    FROM provider p
    LEFT JOIN names c ON c.concept_id = p.specialty_concept_id
    GROUP BY provider_id
)
SELECT /*+ BROADCAST(class, type, a) */
    n.note_id,
    n.person_id AS patient_id,
    n.note_text AS text,
    nullif(n.visit_occurrence_id, '0') AS encounter_id,
    if(left(n.note_datetime, 4) = left(n.note_date, 4), n.note_datetime, coalesce(n.note_date, n.note_datetime)) AS written_at,
    coalesce(
        if(class.is_vague, NULL, class.name),
        n.note_title,
        if(type.is_vague, NULL, type.name),
        n.note_source_value,
        class.name
    ) AS note_type,
    a.specialty,
    n._file,
    n._line
FROM note n
LEFT JOIN note_kinds class ON class.id = n.note_class_concept_id
LEFT JOIN note_kinds type ON type.id = n.note_type_concept_id
LEFT JOIN authors a ON a.provider_id = n.provider_id
