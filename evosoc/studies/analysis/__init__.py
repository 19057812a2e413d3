"""Statistical analysis of the records of a study."""
