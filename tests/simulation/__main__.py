"""Run many seeds, and tell the story of whatever breaks."""

import argparse
import gc
import signal
import sys
import time
from collections import Counter

from tests.simulation.simulation import REQUESTS, simulate


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("--requests", type=int, default=10 * REQUESTS, help=f"{REQUESTS} a seed")
    parser.add_argument("--seed", type=int, default=0, help="the first; the rest follow it")
    parser.add_argument("--keep-going", action="store_true", help="do not stop at a break")
    options = parser.parse_args()
    # A seed keeps all that it makes, so collecting garbage before its end only costs time.
    gc.disable()
    gc.freeze()
    interrupted = []
    signal.signal(signal.SIGINT, lambda *_: interrupted.append(True))  # finish the seed, and sum up

    faults, endings, breaks, sent, seeds = Counter(), Counter(), 0, 0, 0
    while sent < options.requests and (options.keep_going or not breaks) and not interrupted:
        seed, requests = options.seed + seeds, min(REQUESTS, options.requests - sent)
        outcome = simulate(seed, requests)
        gc.collect()
        faults += outcome.faults
        endings += outcome.endings
        breaks, sent, seeds = breaks + len(outcome.breaks), sent + requests, seeds + 1
        print(f"seed {seed}: {outcome.transcript[:16]}", file=sys.stderr, flush=True)
        for found in {found.promise: found for found in reversed(outcome.breaks)}.values():
            print(f"\nBROKEN by seed {seed}: {found}")
            print(f"Again: {parser.prog} --seed {seed} --requests {requests}", flush=True)

    for title, counts in (("Faults", faults), ("Endings", endings)):
        print(f"\n{title}")
        for name, number in sorted(counts.items()):
            print(f"{number:9,}  {name}")
    print(
        f"\n{sent:,} requests over {seeds:,} seeds, {breaks:,} breaks, "
        f"{time.process_time():.0f} s of processor time"
    )
    return bool(breaks)


if __name__ == "__main__":
    sys.exit(main())
