"""The front of a graph: torch modules from raw windows to the views that members read."""
