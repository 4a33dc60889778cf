-- `icd9code` lists a diagnosis's ICD-9-CM codes, then its ICD-10-CM ones: "401.9, I10".
-- Where the dot stands tells the two apart, but for V codes, which validation settles.
SELECT
    p.uniquepid AS patient_id,
    code,
    CASE
        WHEN code RLIKE '^([0-9]|E[0-9]{3})' THEN 'ICD9CM'
        WHEN code NOT LIKE 'V%' THEN 'ICD10CM'
    END AS system,
    p.patienthealthsystemstayid AS encounter_id,
    code IS NULL AS _skipped
FROM diagnosis d
JOIN patient p ON p.patientunitstayid = d.patientunitstayid
LATERAL VIEW OUTER explode(split(d.icd9code, ', *')) AS code
