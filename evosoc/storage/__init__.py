"""Output directories, and the identity of the work that they hold."""
