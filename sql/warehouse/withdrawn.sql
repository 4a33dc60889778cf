-- The publications whose rows are to be deleted.
SELECT id, table_name FROM cohortml_store.publications WHERE state = 'withdrawn'
