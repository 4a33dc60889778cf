-- Billed codes. An admission without any diagnosis has one row with no code.
SELECT
    subject_id AS patient_id,
    icd9_code AS code,
    'ICD9CM' AS system,
    hadm_id AS encounter_id,
    NULL AS coded_at,
    if(icd9_code IS NULL, 'no_diagnosis', NULL) AS _skipped,
    _file,
    _line
FROM diagnoses_icd
UNION ALL
SELECT subject_id, icd9_code, 'ICD9PROC', hadm_id, NULL, NULL, _file, _line
FROM procedures_icd
UNION ALL
SELECT subject_id, cpt_cd, if(cpt_cd RLIKE '^[0-9]', 'CPT', 'HCPCS'), hadm_id, chartdate, NULL, _file, _line
FROM cptevents
