"""The table of models, the baselines, and the `.keras` file."""
