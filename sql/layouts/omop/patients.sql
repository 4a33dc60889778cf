-- Standard concepts first; where there is none, the source's own words.
WITH died AS (
    SELECT person_id, min(death_date) AS death_date FROM death GROUP BY person_id
)
SELECT
    p.person_id AS patient_id,
    coalesce(
        if(p.year_of_birth LIKE '____' AND p.year_of_birth <> left(p.birth_datetime, 4), NULL, left(p.birth_datetime, 10)),
        concat(
            p.year_of_birth,
            '-', lpad(coalesce(nullif(try_cast(p.month_of_birth AS INT), 0), 1), 2, '0'),
            '-', lpad(coalesce(nullif(try_cast(p.day_of_birth AS INT), 0), 1), 2, '0')
        )
    ) AS birth_date,
    CASE p.gender_concept_id
        WHEN '8532' THEN 'female'
        WHEN '8507' THEN 'male'
        ELSE p.gender_source_value
    END AS sex,
    -- Each race's detailed concepts, such as Asian Indian, have a block of ids.
    CASE
        WHEN p.race_id IN (8527, 38003614) THEN 'white'
        WHEN p.race_id = 8516 OR p.race_id BETWEEN 38003598 AND 38003609 THEN 'black'
        WHEN p.race_id = 8515 OR p.race_id BETWEEN 38003574 AND 38003597 THEN 'asian'
        WHEN p.race_id = 8657 OR p.race_id BETWEEN 38003572 AND 38003573 THEN 'american_indian'
        WHEN p.race_id = 8557 OR p.race_id BETWEEN 38003610 AND 38003613 THEN 'pacific_islander'
        WHEN p.race_id IN (1546847, 44814659, 4212311) THEN 'multiple'
        ELSE coalesce(c.concept_name, p.race_source_value)
    END AS race,
    CASE p.ethnicity_concept_id
        WHEN '38003563' THEN 'hispanic'
        WHEN '38003564' THEN 'non_hispanic'
        ELSE p.ethnicity_source_value
    END AS ethnicity,
    d.death_date,
    l.city,
    l.county,
    l.state,
    l.zip,
    p._file,
    p._line
FROM (SELECT *, try_cast(race_concept_id AS BIGINT) AS race_id FROM person) p
LEFT JOIN died d ON d.person_id = p.person_id
LEFT JOIN names c ON c.concept_id = p.race_concept_id
LEFT JOIN location l ON l.location_id = p.location_id
