"""Shunter beside its baselines, on one Kafka and one PostgreSQL. docs/benchmarks.md has the method."""
