-- An encounter is a hospital admission, which can hold several ICU stays. Only the year of
-- discharge is known, and times are minutes from the ICU admission: count back from 1 July.
WITH admissions AS (
    SELECT
        patienthealthsystemstayid,
        min(uniquepid) AS patient_id,
        min(hospitalid) AS site,
        min(hospitaldischargestatus) AS status,
        min(timestamp(concat(hospitaldischargeyear, '-07-01 ', hospitaldischargetime24))) AS ended_at,
        max(int(hospitaldischargeoffset) - int(hospitaladmitoffset)) AS minutes
    FROM patient
    GROUP BY patienthealthsystemstayid
)
SELECT
    patienthealthsystemstayid AS encounter_id,
    patient_id,
    timestampadd(MINUTE, -minutes, ended_at) AS started_at,
    ended_at,
    site,
    'inpatient' AS encounter_type,
    status = 'Expired' AS died
FROM admissions
