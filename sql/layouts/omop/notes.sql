-- The title gives a note's type, and its author the specialty.
WITH authors AS (
    SELECT provider_id, min(specialty_source_value) AS specialty FROM provider GROUP BY provider_id
)
SELECT
    n.note_id,
    n.person_id AS patient_id,
    n.note_text AS text,
    nullif(n.visit_occurrence_id, '0') AS encounter_id,
    coalesce(n.note_datetime, n.note_date) AS written_at,
    coalesce(n.note_title, n.note_source_value) AS note_type,
    a.specialty,
    n._file,
    n._line
FROM note n
LEFT JOIN authors a ON a.provider_id = n.provider_id
