"""Base classes and toolbox builders that several problems use."""
