SELECT CAST(table_name AS TEXT) AS table_name
FROM information_schema.tables
WHERE table_schema = 'release'
