"""Watches a wristband for falls."""
