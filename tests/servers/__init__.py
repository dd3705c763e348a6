"""Real Kafka, PostgreSQL, Jaeger and llama.cpp for tests, chaos runs and benchmarks.

Only the tests beside these modules import pytest, so a plain script can use the rest.
"""

from tests.servers.jaeger import Jaeger, LocalJaeger, Span
from tests.servers.kafka import LocalKafka
from tests.servers.postgres import LocalPostgres, fresh_database
from tests.servers.programs import Unavailable

__all__ = [
    "Jaeger",
    "LocalJaeger",
    "LocalKafka",
    "LocalPostgres",
    "Span",
    "Unavailable",
    "fresh_database",
]
