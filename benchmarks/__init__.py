"""Speed of marineseg beside its peers. See docs/benchmarks.md."""
