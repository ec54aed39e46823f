"""Classifiers of different kinds, fused by their confidence."""
