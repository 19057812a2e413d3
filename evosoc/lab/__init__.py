"""A local web page for watching a model, changing its settings and playing one of its agents."""
