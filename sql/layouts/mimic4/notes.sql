-- A note counts as written when it was stored. It is often charted earlier, and a prediction
-- must not see it before a clinician could.
SELECT
    note_id,
    subject_id AS patient_id,
    text,
    hadm_id AS encounter_id,
    greatest(storetime, charttime) AS written_at,
    'discharge_summary' AS note_type,
    NULL AS specialty,
    _file,
    _line
FROM discharge
UNION ALL
SELECT note_id, subject_id, text, hadm_id, greatest(storetime, charttime), 'imaging', 'radiology', _file, _line
FROM radiology
