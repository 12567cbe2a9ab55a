"""Splits that keep copies and neighbouring frames together."""
