"""What sources and the warehouse share about databases."""
