import re
import shlex
import subprocess
from pathlib import Path

import yaml

from tests.processes.deployment import Node
from tests.processes.program import environment
from tests.servers.process import wait_until

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(encoding="utf-8")


def follow(text, folder, **settings):
    """Do as a reader does. A block that is no command goes in the last file named before it."""
    printed = ""
    for prose, language, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", text, re.S):
        if language == "sh":
            for command in map(shlex.split, block.splitlines()):
                done = subprocess.run(
                    command, cwd=folder, env=environment(**settings), capture_output=True, text=True
                )
                assert done.returncode == 0, done.stdout + done.stderr
                printed += done.stdout
        elif language != "console":
            file = folder / re.findall(r"`(\w+\.\w+)`", prose)[-1]
            old = file.read_text(encoding="utf-8") if file.exists() else ""
            if language == "yaml":
                catalog = yaml.safe_load(old)
                for key, entries in yaml.safe_load(block).items():
                    catalog[key] |= entries
                old, block = "", yaml.safe_dump(catalog)
            file.write_text(old + block, encoding="utf-8")
    return printed


def test_the_tutorial_leads_from_an_empty_folder_to_a_trace(tmp_path, kafka, prefix, jaeger):
    embedded, on_kafka = PAGE.split("## Move to Kafka")
    printed = follow(embedded, tmp_path)
    for words in ("Which order is it?", "→ cancellations", "2 passed"):
        assert words in printed
    assert "warning" not in printed
    assert (tmp_path / "report.html").exists()

    where = {"SHUNTER_KAFKA": kafka, "SHUNTER_PREFIX": prefix}
    serving = {
        "SHUNTER_LEDGER": f"sqlite:///{tmp_path}/shunter.db",
        "OTEL_EXPORTER_OTLP_ENDPOINT": jaeger.otlp,
    }
    with Node(tmp_path / "catalog.yaml", None, where | serving) as node:
        assert wait_until(lambda: node.healthy), node.output
        printed = follow(on_kafka, tmp_path, **where)
        assert "Order O1001 is cancelled." in printed
        trace = re.search(r"trace ([0-9a-f]{32})", printed)[1]
        assert wait_until(lambda: "execute_tool cancel" in [s.name for s in jaeger.spans(trace)])
