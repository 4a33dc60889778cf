"""What phenotype models and outcome models share."""
