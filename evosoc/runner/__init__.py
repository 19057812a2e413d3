"""Configures, advances, saves and reports one run."""
