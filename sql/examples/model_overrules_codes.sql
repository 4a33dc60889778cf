-- Why does the model disagree with the codes? The first piece of evidence for each such patient.
-- Patient-level, with words from notes.
SELECT c.phenotype, c.patient_id, c.rule_label, c.label, c.probability, e.passage, e.code
FROM cohort c
LEFT JOIN cohort_evidence e
    ON e.phenotype = c.phenotype AND e.patient_id = c.patient_id AND e.rank = 1
WHERE c.basis = 'model' AND c.label <> c.rule_label
ORDER BY c.phenotype, c.patient_id
