-- Race and ethnicity are US Core's extensions. A line that is not JSON gives a row without an
-- id, which validation rejects.
WITH parsed AS (
    SELECT
        from_json(resource, '
            id STRING, birthDate STRING, gender STRING, deceasedDateTime STRING,
            address ARRAY<STRUCT<use STRING, city STRING, district STRING, state STRING, postalCode STRING>>,
            extension ARRAY<STRUCT<
                url STRING, extension ARRAY<STRUCT<url STRING, valueCoding STRUCT<code STRING>>>
            >>
        ') AS r,
        _outdated,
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
        ) AS categories,
        get(filter(r.address, a -> a.use IS DISTINCT FROM 'old'), 0) AS address
    FROM parsed
),
raced AS (
    SELECT
        *,
        array_compact(transform(array_distinct(categories), code -> CASE code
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
    -- A death may be on the record that was merged away.
    coalesce(r.deceasedDateTime, min(if(_outdated, NULL, r.deceasedDateTime)) OVER (PARTITION BY coalesce(m.new_id, r.id))) AS death_date,
    address.city,
    address.district AS county,
    address.state,
    address.postalCode AS zip,
    CASE WHEN _outdated THEN 'older_version' WHEN m.new_id IS NOT NULL THEN 'merged' END AS _skipped,
    _file,
    _line
FROM raced
LEFT JOIN merges m ON m.old_id = r.id
