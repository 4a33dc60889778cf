-- A row if the current results about this phenotype or outcome came from a trained model.
(SELECT 1 FROM cohort WHERE phenotype = $1 AND model_version IS NOT NULL LIMIT 1)
UNION ALL
(SELECT 1 FROM outcome_predictions WHERE outcome = $1 LIMIT 1)
