-- The columns of every table and view on the search path, earlier schemas first.
-- Unlike information_schema, this lists a table that the role may not read, so that a missing
-- grant is an error and not an absent table. Category N is the numbers.
SELECT
    n.nspname::text AS schema_name,
    c.relname::text AS table_name,
    a.attname::text AS column_name,
    t.typcategory::text AS category
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
WHERE n.nspname = ANY (current_schemas(false)) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
ORDER BY array_position(current_schemas(false), n.nspname), c.relname, a.attnum
