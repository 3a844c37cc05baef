"""The event loop, threads, signals and logs."""
