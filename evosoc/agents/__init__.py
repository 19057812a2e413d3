"""Agent-based models: simulations, and boundedly rational agents that evolve their own models."""
