"""Drawing. Each function fills a figure from plain arrays, and knows nothing of runs."""
