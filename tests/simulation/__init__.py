"""The deterministic simulation. docs/simulation.md says what it does and how to run it."""
