-- Predicted risk by class: phenotypes and outcomes join on `patient_id`.
-- From notes alone, since a risk that uses discharge codes is retrospective.
SELECT c.phenotype, c.label, p.outcome, count(*) AS encounters, avg(p.risk) AS mean_risk
FROM cohort c
JOIN outcome_predictions p USING (patient_id)
WHERE p.view_name = 'text'
GROUP BY c.phenotype, c.label, p.outcome
ORDER BY c.phenotype, c.label, p.outcome
