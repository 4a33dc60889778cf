-- Billed diagnoses, which carry no date, and procedures.
SELECT
    subject_id AS patient_id,
    icd_code AS code,
    CASE icd_version WHEN '9' THEN 'ICD9CM' WHEN '10' THEN 'ICD10CM' END AS system,
    hadm_id AS encounter_id,
    NULL AS coded_at,
    _file,
    _line
FROM diagnoses_icd
UNION ALL
SELECT
    subject_id,
    icd_code,
    CASE icd_version WHEN '9' THEN 'ICD9PROC' WHEN '10' THEN 'ICD10PCS' END,
    hadm_id,
    chartdate,
    _file,
    _line
FROM procedures_icd
UNION ALL
-- The first level of HCPCS is CPT, and the second starts with a letter.
SELECT subject_id, hcpcs_cd, if(hcpcs_cd RLIKE '^[0-9]', 'CPT', 'HCPCS'), hadm_id, chartdate, _file, _line
FROM hcpcsevents
