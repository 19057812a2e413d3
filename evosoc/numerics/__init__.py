"""Compilation, array types and numerical routines that know nothing of evolution."""
