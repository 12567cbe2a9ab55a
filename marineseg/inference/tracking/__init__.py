"""Gives each object in a video a number that it keeps."""
