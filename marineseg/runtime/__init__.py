"""Start-up of the large libraries, signals, prefetching and errors."""
