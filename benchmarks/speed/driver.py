"""The upstream system of every benchmark: it publishes requests, and reads what comes back."""

import json
import time
import uuid

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

PARTITIONS = 6
TEXT = "Where is my parcel? It should have come on Monday."
_SILENCE_SECONDS = 120
_BATCH = 50_000  # The producer queues no more than 100,000.


class Driver:
    def __init__(self, kafka, prefix):
        common = {"bootstrap.servers": kafka, "log_level": 2}
        self.prefix, self._topic = prefix, prefix + "requests"
        self._producer = Producer(common | {"acks": "all", "linger.ms": 0})
        self._consumer = Consumer(common | {"group.id": prefix, "enable.auto.commit": False})
        self._consumer.assign(
            [TopicPartition(prefix + "results", n, OFFSET_BEGINNING) for n in range(PARTITIONS)]
        )

    def close(self):
        self._consumer.close()

    def send(self, text=TEXT, intent="track", **fields):
        """Returns the request's id, which is also its trace's."""
        name = uuid.uuid4().hex  # Ids that were alike would compress better than real ones.
        request = json.dumps({"request_id": name, "text": text, "intent": intent} | fields)
        parent = {"traceparent": f"00-{name}-{1:016x}-01"}
        self._producer.produce(self._topic, request, key=name, headers=parent)
        return name

    def publish(self, texts, intent="track", **fields):
        names = []
        for batch in range(0, len(texts), _BATCH):
            names += [self.send(text, intent, **fields) for text in texts[batch : batch + _BATCH]]
            assert self._producer.flush(_SILENCE_SECONDS) == 0
        return names

    def send_steadily(self, text, rate, seconds, **fields):
        """Send at a fixed rate, and return the requests' ids."""
        began, names = time.monotonic(), []
        for number in range(int(rate * seconds)):
            time.sleep(max(0, began + number / rate - time.monotonic()))
            names.append(self.send(text, **fields))
        return names

    def skip(self):
        """Drop the results that have come so far."""
        while self._consumer.consume(10_000, 0):
            pass

    def next_results(self, number):
        return [json.loads(value) for value in self.collect(number)]

    def results(self, names):
        """Wait until each of these requests has ended or waits for a person. Drop other results."""
        wanted, found = set(names), {}
        while missing := len(wanted) - len(found):
            for value in self.collect(missing, lambda message: message.key().decode() in wanted):
                if (result := json.loads(value))["status"] != "pending":
                    found.setdefault(result["request_id"], result)
        return found

    def collect(self, number, wanted=lambda message: True):
        """The next so many results, unparsed, which keeps the driver's own share of the CPU low."""
        values, heard = [], time.monotonic()
        while len(values) < number:
            if messages := self._consumer.consume(min(10_000, number - len(values)), 0.02):
                values += [message.value() for message in messages if wanted(message)]
                heard = time.monotonic()
            if time.monotonic() - heard > _SILENCE_SECONDS:
                raise TimeoutError(f"only {len(values):,} of {number:,} results came")
        return values

    def pace(self, rate, seconds):
        """Send at a fixed rate whatever comes back. Returns the seconds that each request took."""
        total, began, sent, waiting, took = int(rate * seconds), time.perf_counter(), 0, {}, []
        while len(took) < total:
            now = time.perf_counter()
            if now > began + seconds + _SILENCE_SECONDS:
                raise TimeoutError(f"only {len(took):,} of {total:,} results came")
            pause = began + sent / rate - now if sent < total else 1
            if pause <= 0:
                waiting[self.send()], sent = now, sent + 1
            elif message := self._consumer.poll(pause):
                took.append(time.perf_counter() - waiting.pop(message.key().decode()))
        return took
