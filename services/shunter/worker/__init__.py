"""Runs one agent on its scoped view, and records its tool calls."""
