"""What is particular to each signal. Each has a folder, and an entry in `profiles.py`."""
