-- The site is the organisation that provided the care, or else the first location.
WITH parsed AS (
    SELECT
        from_json(resource, '
            id STRING, status STRING, class STRUCT<code STRING, display STRING>,
            type ARRAY<STRUCT<text STRING, coding ARRAY<STRUCT<display STRING>>>>,
            priority STRUCT<text STRING, coding ARRAY<STRUCT<code STRING, display STRING>>>,
            subject STRUCT<reference STRING>, period STRUCT<start STRING, `end` STRING>,
            serviceProvider STRUCT<reference STRING, display STRING>,
            location ARRAY<STRUCT<location STRUCT<reference STRING, display STRING>>>,
            hospitalization STRUCT<
                admitSource STRUCT<coding ARRAY<STRUCT<code STRING>>>,
                dischargeDisposition STRUCT<
                    text STRING, coding ARRAY<STRUCT<system STRING, code STRING, display STRING>>
                >
            >
        ') AS r,
        _outdated,
        _file,
        _line
    FROM encounter
),
described AS (
    SELECT
        *,
        fhir_id(r.subject.reference) AS subject,
        get(r.location, 0).location AS place,
        coalesce(r.class.display, r.class.code) AS class,
        array_join(transform(r.type, t -> coalesce(t.text, get(t.coding, 0).display)), ', ') AS types,
        r.hospitalization.dischargeDisposition AS discharge,
        concat_ws(' ', r.priority.coding.code, r.priority.coding.display, r.priority.text) AS priority
    FROM parsed
),
organisations AS (
    SELECT get_json_object(resource, '$.id') AS id, get_json_object(resource, '$.name') AS name
    FROM organization
    WHERE NOT _outdated
),
locations AS (
    SELECT get_json_object(resource, '$.id') AS id, get_json_object(resource, '$.name') AS name
    FROM location
    WHERE NOT _outdated
)
SELECT
    r.id AS encounter_id,
    coalesce(m.new_id, subject) AS patient_id,
    coalesce(r.period.start, r.period.`end`) AS started_at,
    r.period.`end` AS ended_at,
    coalesce(
        o.name, r.serviceProvider.display, r.serviceProvider.reference, l.name, place.display, place.reference
    ) AS site,
    CASE
        WHEN array_contains(r.hospitalization.admitSource.coding.code, 'born') THEN 'newborn'
        WHEN r.class.code IN ('IMP', 'ACUTE', 'NONAC', 'SS') THEN 'inpatient'
        WHEN r.class.code IN ('AMB', 'VR', 'HH') THEN 'outpatient'
        WHEN r.class.code = 'EMER' THEN 'emergency'
        WHEN r.class.code IN ('OBSENC', 'PRENC', 'FLD') THEN 'other'
        -- A vendor's own class. Where its words name no setting, a type's may.
        WHEN class RLIKE '(?i)patient|emergenc|ambulat|office|observ|newborn|\\b(ip|op|ed|er)\\b|^(i|o|e|imp|amb|emer)$' THEN class
        WHEN class IS NULL OR class RLIKE '(?i)^(unk|unknown|ni|oth|other)$' THEN coalesce(nullif(types, ''), 'other')
        ELSE concat_ws(', ', class, nullif(types, ''))
    END AS encounter_type,
    -- FHIR's own codes and the US billing codes, or else a vendor's words.
    coalesce(
        get(filter(discharge.coding, c -> coalesce(c.system, 'nubc') RLIKE '(?i)hl7\\.org|nubc|301\\.5$'), 0).code,
        get(discharge.coding, 0).display,
        discharge.text,
        get(discharge.coding, 0).code
    ) AS disposition,
    CASE
        WHEN priority RLIKE '(?i)\\b(em|ur|emergen\\w+|urgent|non.?elective)\\b' THEN false
        WHEN priority RLIKE '(?i)\\b(el|elective|scheduled|planned)\\b' THEN true
    END AS planned,
    CASE
        WHEN _outdated THEN 'older_version'
        WHEN r.status = 'entered-in-error' THEN 'entered_in_error'
        WHEN r.status IN ('planned', 'cancelled') THEN 'not_done'
        WHEN r.id IS NOT NULL AND coalesce(r.period.start, r.period.`end`) IS NULL THEN 'no_period'
    END AS _skipped,
    _file,
    _line
FROM described
LEFT JOIN merges m ON m.old_id = subject
LEFT JOIN organisations o ON o.id = fhir_id(r.serviceProvider.reference)
LEFT JOIN locations l ON l.id = fhir_id(place.reference)
