-- MIMIC-IV gives an age in an anchor year, so a birth date is the first day of its year.
-- One column of the admissions holds race or ethnicity; the latest admission's is taken.
WITH latest AS (
    SELECT subject_id, upper(max_by(race, admittime)) AS race
    FROM admissions
    GROUP BY subject_id
)
SELECT
    p.subject_id AS patient_id,
    concat(try_cast(p.anchor_year AS INT) - try_cast(p.anchor_age AS INT), '-01-01') AS birth_date,
    p.gender AS sex,
    if(l.race LIKE 'HISPANIC%', NULL, l.race) AS race,
    if(l.race LIKE 'HISPANIC%', 'hispanic', NULL) AS ethnicity,
    p.dod AS death_date,
    p._file,
    p._line
FROM patients p
LEFT JOIN latest l ON l.subject_id = p.subject_id
