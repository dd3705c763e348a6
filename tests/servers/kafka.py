"""Apache Kafka as one local process, from the jars that Maven fetches."""

import base64
import re
import socket
import struct
import subprocess
import uuid

from tests.servers.process import HOST, LocalServer, free_ports
from tests.servers.programs import Unavailable, build_step, cached, require

VERSION = "4.4.0"

ONE_BROKER = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    # A topic that Shunter forgot to declare should fail a test.
    "auto.create.topics.enable": "false",
    # The defaults reserve 20 MB of index for each partition, and 128 MB for compaction.
    "log.index.size.max.bytes": 2**18,
    "log.cleaner.dedupe.buffer.size": 2**23,
    # A killed broker cannot come back until its old session has lapsed.
    "broker.session.timeout.ms": 5000,
    "broker.heartbeat.interval.ms": 500,
}

# Without an SLF4J binding the broker logs nothing, not even why it failed to start.
POM = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shunter</groupId><artifactId>test-broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


class LocalKafka(LocalServer):
    """One broker at `.address`.

    `settings` add to or replace the broker's properties. `light` gives up peak speed for less
    work at the start, which suits a test and would skew a benchmark.
    """

    name = "Kafka"

    def __init__(self, *, light=False, settings=None):
        port, controller = free_ports(2)
        self.address = f"{HOST}:{port}"
        self._light = light
        self._settings = {
            **ONE_BROKER,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{HOST}:{controller}",
            "controller.quorum.voters": f"1@{HOST}:{controller}",
            "log.dirs": "data",
            **(settings or {}),
        }

    def _prepare(self):
        java, classes = java_17(), f"{jars()}/*"
        # A killed JVM would leave its performance counters and native codecs in the temp folder.
        self._java = [java, "-Xmx1g", "-XX:-UsePerfData", f"-Djava.io.tmpdir={self.folder}"]
        if self._light:
            self._java += ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        self._java += ["-cp", classes]
        lines = (f"{key}={value}\n" for key, value in self._settings.items())
        (self.folder / "server.properties").write_text("".join(lines))
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        storage_tool = [*self._java, "kafka.tools.StorageTool"]
        self._run([*storage_tool, "format", f"--cluster-id={cluster}", "-c", "server.properties"])

    def _command(self):
        return [*self._java, "kafka.Kafka", "server.properties"]

    def _answers(self):
        return answers(self.address)


def answers(address):
    """Whether a broker replies to ApiVersions. An open port may be only Docker's proxy."""
    host, port = address.rsplit(":", 1)
    size, api_versions, version, correlation_id, no_client_id = 10, 18, 0, 1, -1
    request = struct.pack(">ihhih", size, api_versions, version, correlation_id, no_client_id)
    try:
        with socket.create_connection((host, int(port)), timeout=1) as connection:
            connection.sendall(request)
            return bool(connection.recv(4096))
    except OSError:
        return False


def java_17():
    java = require("java", "install Java 17 or newer")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    major = re.search(r'version "(\d+)', banner)
    if major is None or int(major[1]) < 17:
        raise Unavailable(f"Kafka needs Java 17 or newer, and `java -version` says: {banner}")
    return java


def jars():
    def fetch(scratch):
        maven = require("mvn", "install Maven")
        (scratch / "pom.xml").write_text(POM)
        options = ["-B", "-q", "-DincludeScope=runtime", "-DoutputDirectory=libs"]
        build_step(maven, *options, "dependency:copy-dependencies", cwd=scratch)
        return scratch / "libs"

    announcement = f"Fetching Apache Kafka {VERSION} with Maven: 54 MB, once."
    return cached(f"kafka-{VERSION}/libs", fetch, announcement=announcement)
