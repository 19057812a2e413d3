"""Bit and integer strings: arrays of shape (individuals, genes)."""
