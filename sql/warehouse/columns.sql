-- The columns of a schema's tables, with one spelling of each type for both back ends.
SELECT
    CAST(c.table_name AS TEXT) AS table_name,
    CAST(c.column_name AS TEXT) AS column_name,
    CASE upper(c.data_type)
        WHEN 'VARCHAR' THEN 'TEXT'
        WHEN 'DOUBLE' THEN 'DOUBLE PRECISION'
        WHEN 'TIMESTAMP WITHOUT TIME ZONE' THEN 'TIMESTAMP'
        ELSE upper(c.data_type)
    END AS data_type
FROM information_schema.columns c
JOIN information_schema.tables t USING (table_catalog, table_schema, table_name)
WHERE c.table_schema = $1 AND t.table_type = 'BASE TABLE'
ORDER BY c.table_name, c.ordinal_position
