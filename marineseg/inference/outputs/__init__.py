"""What `predict` writes, and which input each result belongs to."""
