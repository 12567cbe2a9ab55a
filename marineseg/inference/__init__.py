"""`load` and `predict`."""
