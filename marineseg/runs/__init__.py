"""The run folder, and the metadata that travels with a model."""
