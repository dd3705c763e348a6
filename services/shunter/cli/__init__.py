"""The `shunter` command. Results go to standard output; progress and logs go to standard error.

Commands import what they need when they run, so that `--help` is quick.
"""

import io
import logging
import sys

import typer

from shunter.cli import authoring, evaluating, on_call, operating, people, remote, requests
from shunter.errors import ShunterError

app = typer.Typer(
    help="An event-driven router for AI agents, on Kafka or embedded.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _commands in (authoring, evaluating, requests, people, operating, on_call, remote):
    app.add_typer(_commands.app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal that cannot show Chinese
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("shunter").setLevel(logging.INFO)
    # aiokafka logs each failed connection, many times a second. Our own warning says it once.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    try:
        app(prog_name="shunter")
    except ShunterError as error:
        print(error, file=sys.stderr)
        sys.exit(1)
