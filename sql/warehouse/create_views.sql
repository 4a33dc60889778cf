-- The two names under which analysts read a table: its current rows, and those of every kept run.
CREATE OR REPLACE VIEW "{table}" AS
SELECT p.run_id, p.flow, {columns}
FROM cohortml_store."{table}" t
JOIN cohortml_store.publications p ON p.id = t._publication
WHERE p.table_name = '{table}' AND p.state = 'current';

CREATE OR REPLACE VIEW "{table}_history" AS
SELECT p.run_id, p.flow, {columns}
FROM cohortml_store."{table}" t
JOIN cohortml_store.publications p ON p.id = t._publication
WHERE p.table_name = '{table}';
