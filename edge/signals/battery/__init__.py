"""Watches a battery pack: hard limits on every sample, and a model that compares it with its own past."""
