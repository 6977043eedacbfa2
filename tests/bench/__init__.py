"""The benchmark that scripts/bench runs. docs/benchmarks.md describes its method."""
