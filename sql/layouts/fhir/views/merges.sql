-- Each patient whose record was merged into another, with the one that stands in the end.
-- Either side may say so. Records that point at each other, or at none, are left apart.
WITH linked AS (
    SELECT from_json(resource, 'id STRING, link ARRAY<STRUCT<type STRING, other STRUCT<reference STRING>>>') AS r
    FROM patient
    WHERE NOT _outdated AND contains(resource, '"replace')
),
links AS (
    SELECT r.id, link.type, fhir_id(link.other.reference) AS other
    FROM linked
    LATERAL VIEW explode(r.link) AS link
    WHERE link.type IN ('replaced-by', 'replaces')
),
steps AS (
    SELECT if(type = 'replaces', other, id) AS old_id, min(if(type = 'replaces', id, other)) AS new_id
    FROM links
    GROUP BY 1
),
chains AS (
    SELECT a.old_id, coalesce(d.new_id, c.new_id, b.new_id, a.new_id) AS new_id
    FROM steps a
    LEFT JOIN steps b ON b.old_id = a.new_id
    LEFT JOIN steps c ON c.old_id = b.new_id
    LEFT JOIN steps d ON d.old_id = c.new_id
)
SELECT old_id, new_id
FROM chains
LEFT ANTI JOIN (SELECT old_id AS replaced FROM steps) ON replaced = new_id
LEFT SEMI JOIN patient ON get_json_object(resource, '$.id') = new_id
