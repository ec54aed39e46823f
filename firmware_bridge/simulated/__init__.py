"""Simulated devices, for the demo, the tests and training."""
