"""Trains and scores every row of a table from one of the papers."""
