-- The size of the table $1 and the pages of its largest partition, if it can be read in ranges of
-- pages. A view or a foreign table has no pages, and before version 14 each range would scan all.
-- A role that may read only some columns may not ask where a row lies.
SELECT
    sum(pg_table_size(c.oid))::bigint AS bytes,
    max(pg_relation_size(c.oid)) / current_setting('block_size')::bigint AS pages
FROM pg_class c
LEFT JOIN pg_am m ON m.oid = c.relam
WHERE c.relkind <> 'p'
    AND (c.oid = $1::text::regclass OR c.oid IN (SELECT relid FROM pg_partition_tree($1::text::regclass)))
HAVING bool_and(m.amname IS NOT DISTINCT FROM 'heap' AND NOT c.relhassubclass)
    AND current_setting('server_version_num')::int >= 140000
    AND has_table_privilege($1::text::regclass, 'SELECT')
    AND has_function_privilege('pg_export_snapshot()', 'EXECUTE')
