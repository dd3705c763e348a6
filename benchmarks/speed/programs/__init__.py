"""What is measured. Each baseline takes Kafka's address and a topic prefix."""

HOPS = ("requests", "tasks", "reports", "outcomes", "results")
