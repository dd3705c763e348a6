"""DBOS: a workflow for each request from Kafka, with a step for the agent and one that publishes.

The workflows are started directly. DBOS's own Kafka consumer waits up to a second for a batch, and
then goes through a queue that is polled, which would flatter Shunter's latency.
"""

import json
import sys
from concurrent.futures import Future
from threading import Thread

from confluent_kafka import Consumer, Producer
from dbos import DBOS, SetWorkflowID

kafka, prefix, database = sys.argv[1:]
servers = {"bootstrap.servers": kafka}
producer = Producer(servers | {"enable.idempotence": True, "linger.ms": 0})
DBOS(config={"name": "bench", "system_database_url": database, "log_level": "WARNING"})


@DBOS.step()
def agent(text):
    return "It arrives tomorrow."


@DBOS.step()
def publish(request_id, answer):
    result, stored = json.dumps({"request_id": request_id, "answer": answer}), Future()
    producer.produce(
        prefix + "results", result, request_id, on_delivery=lambda e, _: stored.set_result(e)
    )
    assert stored.result() is None


@DBOS.workflow()
def serve(request):
    publish(request["request_id"], agent(request["text"]))


def hear_acknowledgements():
    while True:
        producer.poll(1)


def main():
    DBOS.launch()
    Thread(target=hear_acknowledgements, daemon=True).start()
    offsets = {"auto.offset.reset": "earliest", "enable.auto.offset.store": False}
    consumer = Consumer(servers | offsets | {"group.id": prefix + "dbos"})
    consumer.subscribe([prefix + "requests"])
    while True:
        if (message := consumer.poll(1)) and not message.error():
            request = json.loads(message.value())
            with SetWorkflowID(request["request_id"]):
                DBOS.start_workflow(serve, request)  # It returns once the workflow is stored.
            consumer.store_offsets(message)


if __name__ == "__main__":
    main()
