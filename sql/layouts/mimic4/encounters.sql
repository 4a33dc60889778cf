-- An encounter is a hospital admission. An observation stay is no inpatient one, unless it became
-- one (OBSERVATION ADMIT).
SELECT
    hadm_id AS encounter_id,
    subject_id AS patient_id,
    admittime AS started_at,
    dischtime AS ended_at,
    if(upper(admission_type) LIKE '% OBSERVATION', 'other', 'inpatient') AS encounter_type,
    hospital_expire_flag AS died,
    discharge_location AS disposition,
    upper(admission_type) IN ('ELECTIVE', 'SURGICAL SAME DAY ADMISSION') AS planned,
    insurance,
    language,
    marital_status,
    _file,
    _line
FROM admissions
