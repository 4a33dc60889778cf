-- How have the counts moved from run to run? History is kept for `warehouse.history_days`.
SELECT c.phenotype, c.label, r.finished_at, r.data_through, c.classified, round(c.corrected) AS corrected
FROM case_counts_history c
JOIN runs r USING (run_id)
WHERE c.is_class AND c.year IS NULL AND c.stratifier = 'all' AND r.as_of IS NULL
ORDER BY c.phenotype, c.label, r.finished_at
