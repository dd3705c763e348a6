"""Users' JSON Schemas, checked with no network and no pattern that can hang."""

from collections.abc import Iterator
from typing import Any

from shunter.contracts.base import clip
from shunter.policy import patterns


def violation(schema: dict[str, Any], value: Any) -> str | None:
    """What is wrong with the value, or None."""
    from jsonschema import Draft202012Validator, ValidationError, validators  # slow to import
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    def pattern(_: Any, regex: str, text: Any, __: Any) -> Iterator[ValidationError]:
        if isinstance(text, str) and not patterns.compiled(regex).search(text):
            yield ValidationError(f"does not match {regex}")

    checker = validators.extend(Draft202012Validator, {"pattern": pattern})  # type: ignore[no-untyped-call]
    try:
        error = best_match(checker(schema, registry=Registry()).iter_errors(value))
    except (Unresolvable, ValueError) as broken:
        return f"the schema cannot be applied: {broken}"
    return error and clip(f"{error.json_path}: {error.message}")
