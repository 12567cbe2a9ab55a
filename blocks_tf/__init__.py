"""Keras blocks and encoders that more than one model uses."""
