"""Trains and evaluates battery models."""
