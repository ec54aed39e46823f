"""Models of steady signals: from labelled recordings and a recipe to a validated model file."""
