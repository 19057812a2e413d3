"""Many runs at once: comparisons, sweeps, sensitivity analysis, docking and reproductions."""
