-- The model version, if any, behind the current results about this phenotype or outcome.
(SELECT model_version FROM cohort WHERE phenotype = $1 AND model_version IS NOT NULL LIMIT 1)
UNION ALL
(SELECT model_version FROM outcome_predictions WHERE outcome = $1 LIMIT 1)
