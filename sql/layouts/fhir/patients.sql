-- Race and ethnicity are US Core's extensions. A line that is not JSON gives a row without an
-- id, which validation rejects.
WITH parsed AS (
    SELECT
        from_json(resource, '
            id STRING, birthDate STRING, gender STRING, deceasedDateTime STRING,
            extension ARRAY<STRUCT<
                url STRING, extension ARRAY<STRUCT<url STRING, valueCoding STRUCT<code STRING>>>
            >>
        ') AS r,
        _file,
        _line
    FROM patient
),
described AS (
    SELECT
        *,
        transform(
            filter(flatten(array_compact(r.extension.extension)), e -> e.url = 'ombCategory'),
            e -> e.valueCoding.code
        ) AS categories
    FROM parsed
),
raced AS (
    SELECT
        *,
        array_compact(transform(categories, code -> CASE code
            WHEN '2106-3' THEN 'white'
            WHEN '2054-5' THEN 'black'
            WHEN '2028-9' THEN 'asian'
            WHEN '1002-5' THEN 'american_indian'
            WHEN '2076-8' THEN 'pacific_islander'
            WHEN '2131-1' THEN 'other'
        END)) AS races
    FROM described
)
SELECT
    r.id AS patient_id,
    r.birthDate AS birth_date,
    r.gender AS sex,
    if(size(races) > 1, 'multiple', get(races, 0)) AS race,
    CASE
        WHEN array_contains(categories, '2135-2') THEN 'hispanic'
        WHEN array_contains(categories, '2186-5') THEN 'non_hispanic'
    END AS ethnicity,
    r.deceasedDateTime AS death_date,
    _file,
    _line
FROM raced
