"""Run with the last release's code, this prints its models: their fields, and any listed values."""

import json
from typing import Literal, get_args, get_origin

from pydantic import BaseModel


def values_of(kind):
    if get_origin(kind) is Literal:
        return {value for value in get_args(kind) if isinstance(value, str)}
    return {value for part in get_args(kind) for value in values_of(part)}


def models_in(kind, found):
    """Add to `found` each model that a type can hold, at any depth."""
    if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
        if kind.__name__ not in found:
            fields = kind.model_fields
            found[kind.__name__] = {n: sorted(values_of(f.annotation)) for n, f in fields.items()}
            for field in fields.values():
                models_in(field.annotation, found)
    for part in get_args(kind):
        models_in(part, found)
    return found


def shared_models(claim):
    """Return the models that processes pass to each other, on topics and in the ledger."""
    from shunter.contracts.catalog import Catalog
    from shunter.contracts.dead_letter import DeadLetter
    from shunter.contracts.event import Event
    from shunter.contracts.result import Result
    from shunter.contracts.verdict import Lookup, Verdict

    return models_in(Catalog | DeadLetter | Event | Result | Lookup | Verdict | claim, {})


if __name__ == "__main__":
    from shunter.ledger.entry import BranchState, Claim

    from shunter.ledger.tables import metadata

    print(json.dumps([shared_models(Claim), sorted(values_of(BranchState)), [*metadata.tables]]))
