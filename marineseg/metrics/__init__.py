"""Pixel and object scores, as pure functions of counts, and their intervals."""
