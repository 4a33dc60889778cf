-- eICU has a row for each ICU stay. It gives an age, not a birth date, and hides ages over 89.
SELECT
    uniquepid AS patient_id,
    concat(min(int(hospitaldischargeyear) - if(age = '> 89', 91, int(age))), '-01-01') AS birth_date,
    min(gender) AS sex,
    nullif(min(ethnicity), 'Hispanic') AS race,
    if(min(ethnicity) = 'Hispanic', 'hispanic', NULL) AS ethnicity
FROM patient
GROUP BY uniquepid
