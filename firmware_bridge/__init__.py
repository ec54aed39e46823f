"""Samples in and out of the outside world. Knows nothing of models."""
