"""Plumbing that many layers need: the clock, secrets, keys, forks, and ways to outlast faults."""
