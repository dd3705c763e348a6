"""This module holds `shunter keys`, whose commands look after the encryption keys."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from shunter.cli.command_setup import Deployment, Output, command

if TYPE_CHECKING:
    from shunter.operations.keys import KeyStatus

app = Typer()
group = Typer(help="Make, rotate and retire encryption keys.", no_args_is_help=True)
app.add_typer(group, name="keys")


@command(group)
def new() -> None:
    """Print a new random key for `SHUNTER_ENCRYPTION_KEYS`. It is stored nowhere."""
    from shunter.system.keyring import new_key

    print(new_key())


@command(group)
def status(deployment: Deployment, screen: Output) -> None:
    """Show each key's state, the processes that lack it, and how much is left to re-encrypt.

    It reads every row of the ledger.
    """
    from shunter.operations import keys

    found = deployment.with_connections(lambda to: keys.status(to, deployment.settings()))
    if screen.json:
        screen.data(asdict(found))
        return
    for key in found.keys:
        screen.line(f"{key.id} {_describe(key)}")
    if found.outdated is None:
        screen.line("The ledger is not encrypted.")
    else:
        screen.line(f"Values in the ledger that are left to re-encrypt: {found.outdated}")


def _describe(key: "KeyStatus") -> str:
    from shunter.system.keyring import CLEAR

    words = f"is {key.state}"
    if key.state == "replaced":
        at = key.may_retire_at
        words += f", and may be retired {f'from {at:%F %T} UTC' if at else 'only by force'}"
    lacking = ["this command"] * (not key.is_given) + key.lacking
    if lacking and key.id != CLEAR and key.state != "retired":
        words += f". It is missing from: {', '.join(lacking)}"
    return f"{words}."


@command(group)
def switch(
    deployment: Deployment,
    force: Annotated[
        bool, Option("--force", help="Switch even if a process may lack the key. That one stops.")
    ] = False,
) -> None:
    """Have every process encrypt with the first key of this command's `SHUNTER_ENCRYPTION_KEYS`.

    It refuses while a live process lacks that key. No process needs a restart.
    """
    from shunter.operations import keys

    key_id = deployment.with_connections(lambda to: keys.switch(to, force=force))
    print(f"The key {key_id} is current.")


@command(group)
def reencrypt(deployment: Deployment) -> None:
    """Encrypt with the current key whatever the ledger and the bucket hold in another form.

    The services may keep running. It is safe to interrupt, and to run again.
    """
    from shunter.operations import keys

    values, files = deployment.with_connections(keys.reencrypt)
    print(f"Values re-encrypted in the ledger: {values}")
    print(f"Files re-encrypted in the bucket: {files}")


@command(group)
def retire(
    deployment: Deployment,
    force: Annotated[
        bool,
        Option("--force", help="Do not wait for the topics. Their old records count as forged."),
    ] = False,
) -> None:
    """Stop trusting the keys that were replaced, so that they can be taken away.

    It refuses until the internal topics' retention has passed since the switch, and first
    re-encrypts whatever is left.
    """
    from shunter.operations import keys
    from shunter.system.keyring import CLEAR, VARIABLE

    settings = deployment.settings()
    retired = deployment.with_connections(lambda to: keys.retire(to, settings, force=force))
    for key_id in retired:
        if key_id == CLEAR:
            print("Records in the clear are no longer accepted, and their signing key is deleted.")
        else:
            print(f"The key {key_id} is retired. Take it out of {VARIABLE}.")
    if not retired:
        print("There is no key to retire.")
