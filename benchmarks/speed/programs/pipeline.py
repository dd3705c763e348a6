"""Four hops of FastStream: a pydantic model, one record at a time, acknowledged once published."""

import asyncio
import os
import sys
from itertools import pairwise

from faststream import AckPolicy, FastStream
from faststream.kafka import KafkaBroker
from faststream.kafka.opentelemetry import KafkaTelemetryMiddleware
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic import BaseModel

from benchmarks.speed.programs import HOPS


class Work(BaseModel):
    request_id: str
    text: str
    intent: str
    path: list[str] = []


def tracing():
    if "OTEL_EXPORTER_OTLP_ENDPOINT" not in os.environ:
        return []
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return [KafkaTelemetryMiddleware(tracer_provider=provider)]


def add_hop(broker, source, target):
    @broker.subscriber(
        source, group_id=source, auto_offset_reset="earliest", ack_policy=AckPolicy.ACK
    )
    async def hop(work: Work) -> None:
        work.path.append(source)
        await broker.publish(work, target, key=work.request_id.encode())


async def main(kafka, prefix):
    broker = KafkaBroker(
        kafka, acks="all", enable_idempotence=True, middlewares=tracing(), logger=None
    )
    for source, target in pairwise(prefix + name for name in HOPS):
        add_hop(broker, source, target)
    await FastStream(broker).run()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
