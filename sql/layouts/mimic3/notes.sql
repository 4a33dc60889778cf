-- A note counts as written when it was stored. One with only a day, as every discharge summary
-- has, counts at that day's end: a prediction must not see it before a clinician could.
SELECT
    row_id AS note_id,
    subject_id AS patient_id,
    text,
    hadm_id AS encounter_id,
    coalesce(greatest(storetime, charttime), concat(left(chartdate, 10), ' 23:59:59')) AS written_at,
    CASE lower(category)
        WHEN 'physician' THEN 'progress'
        WHEN 'nursing/other' THEN 'nursing'
        WHEN 'radiology' THEN 'imaging'
        ELSE category
    END AS note_type,
    CASE lower(category)
        WHEN 'radiology' THEN 'radiology'
        WHEN 'echo' THEN 'cardiology'
        WHEN 'ecg' THEN 'cardiology'
    END AS specialty,
    if(iserror = 'true', 'entered_in_error', NULL) AS _skipped,
    _file,
    _line
FROM noteevents
