-- The definition that each phenotype's current results were made with.
SELECT DISTINCT phenotype, definition_hash FROM cohort
