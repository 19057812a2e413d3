"""Implements `AlgorithmContext`: initialization, selection, variation and evaluation."""
