"""Testing agents on the real services, with a fake clock, scripts and injected faults."""

from shunter.testing.faults import Fault
from shunter.testing.harness import Harness
from shunter.testing.scripts import Script

__all__ = ["Fault", "Harness", "Script"]
