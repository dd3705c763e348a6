"""Shunter beside its baselines, on one Kafka and one PostgreSQL: see docs/benchmarks.md."""
