"""The `events` topic, arranged for looking things up. Nothing is decided from it."""
