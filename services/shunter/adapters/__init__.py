"""Agents and tools that are not Python functions, made into functions that a worker can run."""
