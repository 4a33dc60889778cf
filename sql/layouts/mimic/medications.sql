-- Prescriptions. An NDC of 0 means none.
SELECT
    subject_id AS patient_id,
    if(ndc RLIKE '[1-9]', lpad(ndc, 11, '0'), NULL) AS code,
    'NDC' AS system,
    drug AS name,
    hadm_id AS encounter_id,
    starttime AS given_at,
    _file,
    _line
FROM prescriptions
