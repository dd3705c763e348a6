"""Other projects to measure against. None is in Shunter's `.venv`."""

import sys

from tests.infrastructure.programs import build_step, cached

CALFKIT = ("calfkit==0.13.0", "faststream==0.7.1")
DBOS = ("dbos==3.9.0", "confluent-kafka==2.16.2")
SEMANTIC_ROUTER = ("semantic-router==1.1.1",)


def packages(pins):
    """The folder that holds these packages and all that they need, installed once."""

    def install(scratch):
        build_step(sys.executable, "-m", "pip", "install", "--target", "lib", *pins, cwd=scratch)
        return scratch / "lib"

    name = f"{pins[0].replace('==', '-')}-{sys.implementation.cache_tag}"
    return cached(name, install, announcement=f"Installing {pins[0]}, once.")
