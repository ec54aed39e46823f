"""Unlike classifiers, fused by their confidence."""
