"""`evaluate`, `compare` and the report."""
