"""What is said of a trial: `summary` in the terminal, `as_json` for programs, and `document` as a page."""
