-- The site is the organisation that provided the care. Encounters that never took place are skipped.
WITH parsed AS (
    SELECT
        from_json(resource, '
            id STRING, status STRING, class STRUCT<code STRING>, subject STRUCT<reference STRING>,
            period STRUCT<start STRING, `end` STRING>,
            serviceProvider STRUCT<reference STRING, display STRING>,
            hospitalization STRUCT<
                admitSource STRUCT<coding ARRAY<STRUCT<code STRING>>>,
                dischargeDisposition STRUCT<coding ARRAY<STRUCT<code STRING>>>
            >
        ') AS r,
        _file,
        _line
    FROM encounter
),
organisations AS (
    SELECT get_json_object(resource, '$.id') AS id, min(get_json_object(resource, '$.name')) AS name
    FROM organization
    GROUP BY 1
)
SELECT
    r.id AS encounter_id,
    regexp_extract(r.subject.reference, '([^/:]+)(/_history/.*)?$') AS patient_id,
    r.period.start AS started_at,
    r.period.`end` AS ended_at,
    coalesce(o.name, r.serviceProvider.display, r.serviceProvider.reference) AS site,
    CASE
        WHEN array_contains(r.hospitalization.admitSource.coding.code, 'born') THEN 'newborn'
        WHEN r.class.code IN ('IMP', 'ACUTE', 'NONAC', 'SS') THEN 'inpatient'
        WHEN r.class.code IN ('AMB', 'VR', 'HH') THEN 'outpatient'
        WHEN r.class.code = 'EMER' THEN 'emergency'
        WHEN r.class.code = 'OBSENC' THEN 'other'
        ELSE r.class.code
    END AS encounter_type,
    -- FHIR's own code for "expired", and the US billing codes for it.
    exists(r.hospitalization.dischargeDisposition.coding, c -> c.code IN ('exp', '20', '40', '41', '42')) AS died,
    r.status IN ('planned', 'cancelled', 'entered-in-error') AS _skipped,
    _file,
    _line
FROM parsed
LEFT JOIN organisations o
    ON o.id = regexp_extract(r.serviceProvider.reference, '([^/:]+)(/_history/.*)?$')
