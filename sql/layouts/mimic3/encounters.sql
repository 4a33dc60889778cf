-- An encounter is a hospital admission.
SELECT
    hadm_id AS encounter_id,
    subject_id AS patient_id,
    admittime AS started_at,
    dischtime AS ended_at,
    if(upper(admission_type) = 'NEWBORN', 'newborn', 'inpatient') AS encounter_type,
    hospital_expire_flag AS died,
    discharge_location AS disposition,
    upper(admission_type) = 'ELECTIVE' AS planned,
    insurance,
    language,
    marital_status,
    _file,
    _line
FROM admissions
