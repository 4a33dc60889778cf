-- A note is the text of a DocumentReference or a DiagnosticReport: inline, or in an exported Binary.
-- Landing has made each inline attachment plain `text`.
WITH documents AS (
    SELECT
        * EXCEPT (resource),
        from_json(resource, '
            id STRING, status STRING, docStatus STRING, date STRING, subject STRUCT<reference STRING>,
            type STRUCT<text STRING, coding ARRAY<STRUCT<code STRING, display STRING>>>,
            content ARRAY<STRUCT<attachment STRUCT<url STRING, data STRING, creation STRING>>>,
            context STRUCT<
                encounter ARRAY<STRUCT<reference STRING>>,
                practiceSetting STRUCT<text STRING, coding ARRAY<STRUCT<display STRING>>>
            >
        ') AS r
    FROM documentreference
),
reports AS (
    SELECT
        * EXCEPT (resource),
        from_json(resource, '
            id STRING, status STRING, issued STRING, effectiveDateTime STRING, conclusion STRING,
            subject STRUCT<reference STRING>, encounter STRUCT<reference STRING>,
            code STRUCT<text STRING, coding ARRAY<STRUCT<code STRING, display STRING>>>,
            category ARRAY<STRUCT<coding ARRAY<STRUCT<code STRING>>>>,
            presentedForm ARRAY<STRUCT<url STRING, data STRING, creation STRING>>
        ') AS r
    FROM diagnosticreport
),
written AS (
    SELECT
        r.id AS note_id, false AS is_report, text, string(NULL) AS conclusion,
        r.content.attachment AS attachments, r.subject.reference AS subject,
        get(r.context.encounter, 0).reference AS encounter, r.date AS written_at, r.type,
        coalesce(get(r.context.practiceSetting.coding, 0).display, r.context.practiceSetting.text) AS specialty,
        if(r.docStatus = 'entered-in-error', r.docStatus, r.status) AS status,
        _outdated, _file, _line
    FROM documents
    UNION ALL
    SELECT
        concat('DiagnosticReport/', r.id), true, text, r.conclusion, r.presentedForm, r.subject.reference,
        r.encounter.reference, coalesce(r.issued, r.effectiveDateTime), r.code,
        -- US Core's categories, and HL7's.
        CASE
            WHEN arrays_overlap(flatten(array_compact(r.category.coding)).code, array('LP29708-2', 'CUS', 'CTH', 'EC')) THEN 'cardiology'
            WHEN arrays_overlap(flatten(array_compact(r.category.coding)).code, array('LP29684-5', 'RAD')) THEN 'radiology'
        END,
        r.status, _outdated, _file, _line
    FROM reports
    -- A panel of laboratory results is no note.
    WHERE r.presentedForm IS NOT NULL OR r.conclusion IS NOT NULL
),
linked AS (
    SELECT w.note_id, min_by(b.text, position) AS text
    FROM (
        SELECT note_id, posexplode(attachments.url) AS (position, url) FROM written WHERE text IS NULL AND NOT _outdated
    ) w
    JOIN `binary` b ON get_json_object(b.resource, '$.id') = fhir_id(w.url)
    WHERE b.text IS NOT NULL AND NOT b._outdated
    GROUP BY 1
),
replaced AS (
    SELECT DISTINCT fhir_id(relation.target.reference) AS note_id
    FROM (
        SELECT from_json(resource, 'id STRING, status STRING, relatesTo ARRAY<STRUCT<code STRING, target STRUCT<reference STRING>>>') AS r
        FROM documentreference
        -- So that the other documents are not parsed twice.
        WHERE contains(resource, '"replaces"')
    )
    LATERAL VIEW explode(r.relatesTo) AS relation
    WHERE relation.code = 'replaces' AND r.status IS DISTINCT FROM 'entered-in-error'
        -- A document may name its own earlier version.
        AND fhir_id(relation.target.reference) IS DISTINCT FROM r.id
),
judged AS (
    SELECT /*+ BROADCAST(replaced, m) */
        w.* EXCEPT (text, subject, encounter),
        coalesce(w.text, linked.text, w.conclusion) AS text,
        coalesce(m.new_id, fhir_id(subject)) AS patient_id,
        fhir_id(encounter) AS encounter_id,
        coalesce(get(type.coding, 0).display, type.text, CASE get(type.coding, 0).code
            WHEN '11488-4' THEN 'consult'
            WHEN '18842-5' THEN 'discharge_summary'
            WHEN '34117-2' THEN 'history_physical'
            WHEN '28570-0' THEN 'procedure'
            WHEN '11506-3' THEN 'progress'
            ELSE get(type.coding, 0).code
        END) AS note_type,
        CASE
            WHEN _outdated THEN 'older_version'
            WHEN status = 'entered-in-error' THEN 'entered_in_error'
            WHEN status IN ('cancelled', 'registered') THEN 'not_done'
            WHEN replaced.note_id IS NOT NULL THEN 'superseded'
            WHEN coalesce(w.text, linked.text, w.conclusion) IS NULL AND w.note_id IS NOT NULL
                THEN if(exists(attachments, a -> a.data IS NOT NULL), 'not_text', 'linked')
        END AS reason
    FROM written w
    LEFT JOIN linked ON linked.note_id = w.note_id
    LEFT JOIN replaced ON replaced.note_id = w.note_id
    LEFT JOIN merges m ON m.old_id = fhir_id(subject)
)
SELECT
    note_id,
    patient_id,
    text,
    encounter_id,
    coalesce(written_at, get(attachments, 0).creation) AS written_at,
    note_type,
    specialty,
    CASE
        WHEN reason IS NOT NULL THEN reason
        -- Some exports mark every note but a patient's last as superseded, so its successor must be there.
        WHEN status = 'superseded' AND array_contains(
            collect_set(if(status = 'current' AND reason IS NULL, xxhash64(note_type), NULL)) OVER visit, xxhash64(note_type)
        ) THEN 'superseded'
        -- US Core has servers offer one report as both resources.
        WHEN is_report AND array_contains(
            collect_set(if(NOT is_report AND reason IS NULL, xxhash64(text), NULL)) OVER visit, xxhash64(text)
        ) THEN 'also_a_document'
    END AS _skipped,
    _file,
    _line
FROM judged
WINDOW visit AS (PARTITION BY patient_id, encounter_id)
