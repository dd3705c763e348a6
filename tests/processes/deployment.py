"""Shunter's roles as processes that serve the desk, with an upstream system beside them."""

import contextlib
import json
import subprocess
import time
from functools import cached_property

from tests.infrastructure.process import wait_until
from tests.processes import bank, desk
from tests.processes.program import Program, environment
from tests.processes.upstream import Upstream

ROLES = ("router", "worker", "validator", "fallback", "keeper")
# The roles that a test does not break share a process, which starts sooner.
ALL_BUT_WORKERS = "router,validator,fallback,keeper"


class Node(Program):
    """`shunter serve`."""

    def __init__(self, catalog, roles, settings):
        argv = ["shunter", "serve", str(catalog), *(["--only", roles] if roles else [])]
        settings = settings | {"SHUNTER_HEALTH_FILE": "{folder}/health"}
        super().__init__(roles or "embedded", argv, settings)

    def start(self):
        self.forget_health()
        super().start()

    def forget_health(self):
        (self.folder / "health").unlink(missing_ok=True)

    @property
    def healthy(self):
        """Whether it has said so since its start, or since `forget_health`."""
        return self.exit_code is None and (self.folder / "health").exists()


class Deployment(contextlib.ExitStack):
    """Leaving it ends every process. With no `kafka`, the bus is embedded."""

    def __init__(
        self, folder, catalog, *, ledger, kafka="", prefix="shunter.", partitions=2, environment=()
    ):
        super().__init__()
        self.folder, self.nodes = folder, []
        self._kafka, self._prefix = kafka, prefix
        self.catalog = folder / "catalog.json"
        self.catalog.write_text(json.dumps(catalog))
        self._settings = {
            "SHUNTER_KAFKA": kafka,
            "SHUNTER_LEDGER": ledger,
            "SHUNTER_PREFIX": prefix,
            "SHUNTER_PARTITIONS": str(partitions),
            desk.FOLDER: str(folder),
            **dict(environment),
        }

    def launch(self, *roles, clock=None, ledger=None, environment=()):
        """Start a process for each list of roles. None is all of them."""
        settings = self._settings | (clock.environment if clock else {})
        settings |= {"SHUNTER_LEDGER": ledger} if ledger else {}
        settings |= dict(environment)
        nodes = [self.enter_context(Node(self.catalog, each, settings)) for each in roles]
        self.nodes += nodes
        return nodes

    def serve(self, *roles):
        """Launch, and wait until they are healthy."""
        nodes = self.launch(*roles)
        self.until_healthy(*nodes)
        return nodes

    @property
    def settings(self):
        return dict(self._settings)

    def open_bank(self):
        argv = ["python", "-m", bank.__name__, str(self.folder)]
        self.enter_context(Program("bank", argv, {}))
        self.until((self.folder / bank.PORT).exists)

    @property
    def payments(self):
        return bank.payments(self.folder)

    @cached_property
    def upstream(self):
        """Use it only once the topics exist."""
        return self.enter_context(Upstream(self._kafka, self._prefix))

    def shunter(self, *arguments, clock=None):
        """Run a command to its end, and return the lines that it printed."""
        ran = self.attempt(*arguments, clock=clock)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout.splitlines()

    def attempt(self, *arguments, clock=None, seconds=120):
        """Run a command that may fail."""
        return subprocess.run(
            ["shunter", *map(str, arguments)],
            env=environment(**self._settings, **(clock.environment if clock else {})),
            capture_output=True,
            text=True,
            timeout=seconds,
        )

    def waiting(self):
        """What a reviewer sees: each waiting request's result, by its id."""
        results = map(json.loads, self.shunter("waiting", "--json"))
        return {result["request_id"]: result for result in results}

    def starts(self, request_id):
        return desk.starts(self.folder, request_id)

    def until(self, condition, *, restarting=()):
        """Wait for a condition, and meanwhile start again those of `restarting` that die."""

        def holds():
            for node in restarting:
                if node.exit_code is not None:
                    node.start()
            return condition()

        assert wait_until(holds), f"The wait was in vain.\n{self.logs()}"

    def until_healthy(self, *nodes):
        self.until(lambda: all(node.healthy or node.exit_code is not None for node in nodes))
        assert all(node.exit_code is None for node in nodes), self.logs()

    def results(self, request_ids, *, final=False, restarting=()):
        """Each request's latest result, once all have one, or a final one."""

        def arrived():
            latest = self.upstream.latest()
            return all(i in latest and (latest[i]["final"] or not final) for i in request_ids)

        self.until(arrived, restarting=restarting)
        latest = self.upstream.latest()
        return [latest[request_id] for request_id in request_ids]

    def result(self, request_id, **how):
        return self.results([request_id], **how)[0]

    def logs(self):
        return "\n".join(
            f"--- {node.name} (exit code {node.exit_code}), as of {time.strftime('%T')}\n"
            + node.output[-3000:]
            for node in self.nodes
        )
