"""Times somite and other libraries. See `bench/run --help` and docs/benchmarks.md."""
