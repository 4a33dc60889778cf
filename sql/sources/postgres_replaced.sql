-- The tables that this transaction has read, those under views too, which are not the ones that
-- its snapshot knew. pg_class is read as of the snapshot, and the functions answer as of now.
SELECT present.identity::text AS name
FROM pg_locks l
CROSS JOIN pg_identify_object('pg_class'::regclass, l.relation, 0) present
LEFT JOIN pg_class c ON c.oid = l.relation
WHERE l.pid = pg_backend_pid()
    AND l.locktype = 'relation'
    AND present.type IN ('table', 'materialized view')
    AND present.schema <> 'pg_catalog'
    AND (present.name IS DISTINCT FROM quote_ident(c.relname) OR c.relfilenode <> pg_relation_filenode(c.oid))
ORDER BY 1
