-- A row if this PostgreSQL database was ever published to. Any role can tell.
SELECT 1 FROM pg_namespace WHERE nspname = 'cohortml_store'
