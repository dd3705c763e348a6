"""Measure Shunter beside its baselines, in one run on one Kafka and one PostgreSQL.

    python -m benchmarks.speed [TRIAL ...] [--data FOLDER]

It prints a row of Markdown for each figure, and exits with 1 if one misses what it must reach.
"""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # before numpy is imported

from benchmarks.speed import flow, growth, scale, sleepers, trials
from benchmarks.speed.servers import servers
from benchmarks.speed.subjects import Stage


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "trials",
        nargs="*",
        help="Of drain, traced, tools, latency, slow, idle, memory, sizes, classified, catalogs, "
        "sleepers, history, replicas and soak, and for flow control overtaking, shares, tool_rate, "
        "outage, overload, slots and held, which `flow` stands for. Default: all but soak.",
    )
    parser.add_argument("--data", type=Path, help="As for benchmarks.routing; it has clinc150.")
    parser.add_argument("--scale", type=float, default=1, help="Shrink sleepers and history.")
    given = parser.parse_args()
    plain = (trials.drain, trials.traced, trials.tools, trials.latency, trials.slow, trials.idle)
    known = {t.__name__: t for t in (*plain, trials.memory, growth.sizes, growth.soak)}
    under_load = {trial.__name__: trial for trial in flow.TRIALS}
    known |= under_load | {"sleepers": partial(sleepers.sleepers, scale=given.scale)}
    known |= {t.__name__: partial(t, scale=given.scale) for t in (scale.history, scale.replicas)}
    if "flow" in given.trials:
        given.trials = [*(name for name in given.trials if name != "flow"), *under_load]
    if given.data:
        on_text = (trials.classified, growth.catalogs)
        known |= {t.__name__: partial(t, data=given.data / "clinc150") for t in on_text}
    else:
        print("Without --data, the trials classified and catalogs are left out.", file=sys.stderr)
    if unknown := set(given.trials) - set(known):
        parser.error(f"there is no trial {min(unknown)}; choose from {', '.join(known)}")

    missed = False
    with servers() as both:
        stage = Stage(*both)
        stage.warm_up()
        print("| | Measured | Must reach | Aim | From |\n" + "| --- " * 5 + "|")
        for name in given.trials or [name for name in known if name != "soak"]:
            for figure in known[name](stage):
                print(figure, flush=True)
                missed |= figure.missed
    sys.exit(missed)


if __name__ == "__main__":
    main()
