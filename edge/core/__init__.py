"""Samples in, events out: no I/O beyond loading a model, and no clock."""
