-- A note is a DocumentReference's inline plain text, or else its HTML without the tags. One that
-- has neither (a PDF, a link) is skipped. Text that cannot be decoded is left for validation.
WITH parsed AS (
    SELECT
        from_json(resource, '
            id STRING, status STRING, docStatus STRING, date STRING,
            type STRUCT<text STRING, coding ARRAY<STRUCT<display STRING>>>,
            subject STRUCT<reference STRING>,
            content ARRAY<STRUCT<attachment STRUCT<contentType STRING, data STRING>>>,
            context STRUCT<
                encounter ARRAY<STRUCT<reference STRING>>,
                practiceSetting STRUCT<text STRING, coding ARRAY<STRUCT<display STRING>>>
            >
        ') AS r,
        _file,
        _line
    FROM documentreference
),
attached AS (
    SELECT
        *,
        coalesce(
            get(filter(r.content.attachment, a -> a.data IS NOT NULL AND a.contentType ILIKE 'text/plain%'), 0),
            get(filter(r.content.attachment, a -> a.data IS NOT NULL AND a.contentType ILIKE '%html%'), 0)
        ) AS attachment
    FROM parsed
),
decoded AS (
    SELECT
        *,
        if(
            attachment.contentType RLIKE '(?i)8859-1|1252|latin',
            decode(try_to_binary(attachment.data, 'base64'), 'ISO-8859-1'),
            try_validate_utf8(CAST(try_to_binary(attachment.data, 'base64') AS STRING))
        ) AS written
    FROM attached
)
SELECT
    r.id AS note_id,
    regexp_extract(r.subject.reference, '([^/:]+)(/_history/.*)?$') AS patient_id,
    if(
        attachment.contentType ILIKE '%html%',
        regexp_replace(
            regexp_replace(written, '(?i)<br\\b[^<>]*>|</(p|div|li|tr|h[1-6])>', '\n'),
            '(?is)<(style|script)\\b.*?</\\1>|<[!/a-z][^<>]*>|&nbsp;', ' '
        ),
        written
    ) AS text,
    regexp_extract(get(r.context.encounter, 0).reference, '([^/:]+)(/_history/.*)?$') AS encounter_id,
    r.date AS written_at,
    coalesce(get(r.type.coding, 0).display, r.type.text) AS note_type,
    coalesce(get(r.context.practiceSetting.coding, 0).display, r.context.practiceSetting.text) AS specialty,
    (attachment IS NULL AND r.id IS NOT NULL) OR 'entered-in-error' IN (r.status, r.docStatus) AS _skipped,
    _file,
    _line
FROM decoded
