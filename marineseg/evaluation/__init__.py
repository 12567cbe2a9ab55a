"""Scores, their intervals, and reports."""
