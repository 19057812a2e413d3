"""The `evosoc` command."""
