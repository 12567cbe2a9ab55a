"""Converters, their parity checks, and the engine cache."""
