-- A list to recruit from: patients whose class was reviewed, or has a probability of 0.9 or more.
-- Patient-level. Do not count it: it leaves out the cases that the model is unsure of.
SELECT phenotype, label, patient_id, basis, probability, index_date, site
FROM cohort
WHERE basis = 'review' OR probability >= 0.9
ORDER BY phenotype, label, patient_id
