"""Shunter routes requests to AI agents, on Kafka or embedded."""
