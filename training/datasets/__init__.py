"""Readers that turn public data sets and folders of recordings into labelled data."""
