"""Testing agents on the real services, with a fake clock, scripts and injected faults."""
