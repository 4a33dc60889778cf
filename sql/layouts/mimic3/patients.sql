-- MIMIC-III hides ages over 89 as 300 at first admission. They become 91, the group's median.
-- One column of the admissions holds race or ethnicity; the latest admission's is taken.
WITH admitted AS (
    SELECT
        subject_id,
        min(try_cast(admittime AS DATE)) AS first_day,
        upper(max_by(ethnicity, admittime)) AS race
    FROM admissions
    GROUP BY subject_id
)
SELECT
    p.subject_id AS patient_id,
    if(
        year(a.first_day) - year(try_cast(p.dob AS DATE)) > 200,
        CAST(add_months(a.first_day, -12 * 91) AS STRING),
        p.dob
    ) AS birth_date,
    p.gender AS sex,
    if(a.race LIKE 'HISPANIC%', NULL, a.race) AS race,
    if(a.race LIKE 'HISPANIC%', 'hispanic', NULL) AS ethnicity,
    p.dod AS death_date,
    p._file,
    p._line
FROM patients p
LEFT JOIN admitted a ON a.subject_id = p.subject_id
