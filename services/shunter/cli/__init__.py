"""This package is the `shunter` program. Each `*_commands.py` module holds a group of commands.

Results go to standard output, and progress and logs go to standard error. A command imports what it
needs only when it runs, so that `--help` is quick. The manual's reference of commands is generated
from the commands' docstrings and help texts.
"""

import io
import logging
import os
import re
import sys

import typer

from shunter.cli import (
    a2a_commands,
    catalog_change_commands,
    catalog_commands,
    deployment_commands,
    erase_commands,
    evaluation_commands,
    file_commands,
    index_commands,
    key_commands,
    ledger_commands,
    on_call_commands,
    request_commands,
    session_commands,
    upgrade_commands,
    wait_commands,
)
from shunter.errors import ShunterError

app = typer.Typer(
    help="Shunter is an event-driven router for AI agents. It runs on Kafka or embedded.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _commands in (
    catalog_commands,
    evaluation_commands,
    request_commands,
    file_commands,
    wait_commands,
    session_commands,
    deployment_commands,
    catalog_change_commands,
    ledger_commands,
    index_commands,
    upgrade_commands,
    key_commands,
    erase_commands,
    on_call_commands,
    a2a_commands,
):
    app.add_typer(_commands.app)


def _check_encoding(arguments: list[str]) -> None:
    """Refuse an argument that is not UTF-8.

    Python turns each undecodable byte into a surrogate, which would later be taken for half of an
    emoji and silently replaced.
    """
    for number, argument in enumerate(arguments, 1):
        undecodable = re.search("[\udc80-\udcff]", argument)
        # A file's name may be any bytes. Path.exists would raise on a long text.
        if undecodable and not os.path.exists(argument):  # noqa: PTH110
            raise ShunterError(f"Argument {number} is not UTF-8. Check the terminal's encoding.")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal can show Chinese.
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("shunter").setLevel(logging.INFO)
    # aiokafka logs each failed connection, many times a second. Our own warning says it once.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    try:
        _check_encoding(sys.argv[1:])
        app(prog_name="shunter")
    except ShunterError as error:
        print(error, file=sys.stderr)
        sys.exit(1)
