-- Laboratory results, each under MIMIC's own item number.
SELECT
    subject_id AS patient_id,
    itemid AS code,
    'LOCAL' AS system,
    valuenum AS value,
    valueuom AS unit,
    hadm_id AS encounter_id,
    charttime AS measured_at,
    _file,
    _line
FROM labevents
