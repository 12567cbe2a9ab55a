"""Decodes images, stacks, videos, streams and cameras into input frames."""
