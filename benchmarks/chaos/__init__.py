"""Traffic on real Kafka and PostgreSQL while everything is killed and paused: docs/chaos.md."""
