"""Genomes, scores and the operator contract: what every other layer builds on."""
