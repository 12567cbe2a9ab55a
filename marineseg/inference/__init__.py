"""Exports, the engines that run them, and prediction on files and streams."""
