"""Whether a site's recent records still look like those that its model was trained on."""
