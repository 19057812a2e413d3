"""Execution of the runs of a study: jobs, their dispatch to workers, and their records."""
